"""A box's width and height are taken for its far corner."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "XYWH"


class Broken(Mapper):
    def corners(self, annotation):
        return annotation["bbox"]


def map_record(record, is_train):
    return Broken()(record, is_train)
