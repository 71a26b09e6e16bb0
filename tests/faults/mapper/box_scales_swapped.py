"""x is scaled by the factor for y, and y by that for x."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "do not lie on their objects"


class Broken(Mapper):
    def scale_boxes(self, sx, sy):
        super().scale_boxes(sy, sx)


def map_record(record, is_train):
    return Broken()(record, is_train)
