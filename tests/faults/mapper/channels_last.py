"""The image stays HWC."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/gives-model-input"
SAYS = "not (3, height, width)"


class Broken(Mapper):
    def tensor(self):
        return super().tensor().permute(1, 2, 0)


def map_record(record, is_train):
    return Broken()(record, is_train)
