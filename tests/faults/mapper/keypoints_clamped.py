"""Keypoints outside the crop move to its border and stay labelled."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "clamped to the border"


class Broken(Mapper):
    def crop_keypoints(self, x, y, w, h):
        self.keypoints[..., :2] = (self.keypoints[..., :2] - [x, y]).clip(0, [w, h])


def map_record(record, is_train):
    return Broken()(record, is_train)
