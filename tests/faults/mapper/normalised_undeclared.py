"""A mean is taken off that the model will take off again."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/pixels-match-traits"
SAYS = "pixel_mean="


class Broken(Mapper):
    def tensor(self):
        return (super().tensor() - 127.5) / 127.5


def map_record(record, is_train):
    return Broken()(record, is_train)
