"""An off-by-one loses the last annotation."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "have no box"


class Broken(Mapper):
    def kept(self, boxes):
        return super().kept(boxes[:-1])


def map_record(record, is_train):
    return Broken()(record, is_train)
