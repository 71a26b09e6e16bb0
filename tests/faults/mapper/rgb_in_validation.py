"""Training is BGR and validation RGB, so no trait can be right."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/pixels-match-traits"
SAYS = "validation reads them otherwise"


class Broken(Mapper):
    def prepare_validation(self):
        self.image = self.image[..., ::-1]


def map_record(record, is_train):
    return Broken()(record, is_train)
