"""Left and right are swapped in a vertical flip."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "no horizontal flip"


class Broken(Mapper):
    def flip(self):
        self.flip_vertically()
        self.swap_sides()


def map_record(record, is_train):
    return Broken()(record, is_train)
