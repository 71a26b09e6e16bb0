"""Class ids are moved up by one, for a background class."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = ["mapper/gives-model-input", "mapper/labels-follow-objects"]
SAYS = "though they come contiguous"


class Broken(Mapper):
    def select(self, name, values, kept):
        return values[kept] + 1 if name == "labels" else values[kept]


def map_record(record, is_train):
    return Broken()(record, is_train)
