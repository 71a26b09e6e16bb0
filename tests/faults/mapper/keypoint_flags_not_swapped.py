"""A flip swaps the points of left and right, but not their flags."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "visibility flags"


class Broken(Mapper):
    def swap_sides(self):
        flags = self.keypoints[..., 2].copy()
        super().swap_sides()
        self.keypoints[..., 2] = flags


def map_record(record, is_train):
    return Broken()(record, is_train)
