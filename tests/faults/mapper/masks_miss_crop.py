"""The masks are squeezed into the crop's size instead of being cut."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/masks-follow-objects"
SAYS = "of the object in its box"


class Broken(Mapper):
    def crop_masks(self, x, y, w, h):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
