"""A box is dropped, and the masks are only cut to length."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/masks-follow-objects"
SAYS = "of the object in its box"


class Broken(Mapper):
    def select(self, name, values, kept):
        return values[: len(kept)] if name == "masks" else values[kept]


def map_record(record, is_train):
    return Broken()(record, is_train)
