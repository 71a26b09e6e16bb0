"""The masks keep their old size."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/masks-follow-objects"
SAYS = "the masks have shape"


class Broken(Mapper):
    def resize_masks(self, width, height):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
