"""The record's size is the upright one, but the pixels stay as they are stored."""

import numpy as np
from PIL import Image

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/obeys-exif-orientation"
SAYS = "EXIF orientation is applied"


class Broken(Mapper):
    def read(self, path):
        return np.asarray(Image.open(path).convert("RGB"))


def map_record(record, is_train):
    return Broken()(record, is_train)
