"""Only the first polygon of a mask is drawn."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/masks-follow-objects"
SAYS = "a part of the mask is lost"


class Broken(Mapper):
    def bitmap(self, segmentation, height, width):
        return super().bitmap(segmentation[:1], height, width)


def map_record(record, is_train):
    return Broken()(record, is_train)
