"""The image is flipped and the boxes stay."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "the image is flipped and the boxes are not"


class Broken(Mapper):
    def flip_boxes(self, width):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
