"""Crowds lose their boxes, but not their labels."""

import numpy as np

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/labels-follow-objects"
SAYS = "another class than the object"


class Broken(Mapper):
    def load_targets(self, annotations, height, width):
        super().load_targets(annotations, height, width)
        self.labels = np.array([a["category_id"] for a in annotations], dtype=np.int64)


def map_record(record, is_train):
    return Broken()(record, is_train)
