"""After a flip, the left eye is on the right side of the face."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "are not swapped"


class Broken(Mapper):
    def swap_sides(self):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
