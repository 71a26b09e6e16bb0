"""The image is resized and the keypoints are not."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "keypoints are wrong"


class Broken(Mapper):
    def scale_keypoints(self, sx, sy):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
