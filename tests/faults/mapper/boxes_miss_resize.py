"""The image is resized and the boxes are not."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "do not lie on their objects"


class Broken(Mapper):
    def scale_boxes(self, sx, sy):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
