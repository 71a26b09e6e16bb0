"""Boxes grow by a third, though nothing is rotated."""

import numpy as np

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "do not lie on their objects"


class Broken(Mapper):
    def scale_boxes(self, sx, sy):
        super().scale_boxes(sx, sy)
        margin = (self.boxes[:, 2:] - self.boxes[:, :2]) / 6
        self.boxes += np.hstack([-margin, margin])


def map_record(record, is_train):
    return Broken()(record, is_train)
