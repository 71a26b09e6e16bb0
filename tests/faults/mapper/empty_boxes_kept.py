"""Objects that the crop removed stay, with boxes of no area."""

import numpy as np

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "is empty or lies outside"


class Broken(Mapper):
    def crop(self, x, y, w, h):
        super().crop(x, y, max(1, w * 3 // 4), h)

    def kept(self, boxes):
        return np.arange(len(boxes))


def map_record(record, is_train):
    return Broken()(record, is_train)
