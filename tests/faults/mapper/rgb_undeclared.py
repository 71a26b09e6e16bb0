"""The channels are RGB, and no trait says so."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/pixels-match-traits"
SAYS = 'channel_order="RGB"'


class Broken(Mapper):
    def tensor(self):
        return super().tensor().flip(0)


def map_record(record, is_train):
    return Broken()(record, is_train)
