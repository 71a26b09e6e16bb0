"""The image is flipped and the masks stay."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/masks-follow-objects"
SAYS = "of the object in its box"


class Broken(Mapper):
    def flip_masks(self):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
