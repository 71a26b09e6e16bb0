"""The table of left and right lacks its last pair."""

from tests.correct.mapper._by_hand import OTHER_SIDE, Mapper

CAUGHT_BY = "mapper/keypoints-follow-objects"
SAYS = "table of left and right"


class Broken(Mapper):
    def swap_sides(self):
        self.keypoints = self.keypoints[:, [*OTHER_SIDE[:15], 15, 16]]


def map_record(record, is_train):
    return Broken()(record, is_train)
