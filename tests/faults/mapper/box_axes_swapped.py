"""Boxes are read as y, x, y, x."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "x and y are swapped"


class Broken(Mapper):
    def corners(self, annotation):
        x1, y1, x2, y2 = super().corners(annotation)
        return y1, x1, y2, x2


def map_record(record, is_train):
    return Broken()(record, is_train)
