"""A box is dropped, and the labels are only cut to length."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/labels-follow-objects"
SAYS = "dropped or reordered in one target"


class Broken(Mapper):
    def select(self, name, values, kept):
        return values[: len(kept)] if name == "labels" else values[kept]


def map_record(record, is_train):
    return Broken()(record, is_train)
