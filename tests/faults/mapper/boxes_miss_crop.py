"""The boxes do not lose the crop's offset."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "offset of a crop"


class Broken(Mapper):
    def crop_boxes(self, x, y):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
