"""Reversing the wrong axis mirrors every validation image."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/validation-is-deterministic"
SAYS = "flipped left to right"


class Broken(Mapper):
    def prepare_validation(self):
        self.image = self.image[:, ::-1]


def map_record(record, is_train):
    return Broken()(record, is_train)
