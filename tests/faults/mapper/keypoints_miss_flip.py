"""The image is flipped and the keypoints stay."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "keypoints are wrong"


class Broken(Mapper):
    def flip_keypoints(self, width):
        pass


def map_record(record, is_train):
    return Broken()(record, is_train)
