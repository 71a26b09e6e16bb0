"""The random flip also runs in validation."""

import numpy as np

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/validation-is-deterministic"
SAYS = "different pixels"


class Broken(Mapper):
    def prepare_validation(self):
        if np.random.rand() < 0.5:
            self.flip()


def map_record(record, is_train):
    return Broken()(record, is_train)
