"""An RGBA image keeps its fourth channel."""

import numpy as np
from PIL import Image

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/reads-grey-and-rgba"
SAYS = "not (3, height, width)"


class Broken(Mapper):
    def read(self, path):
        image = Image.open(path)
        return np.asarray(image) if image.mode == "RGBA" else super().read(path)


def map_record(record, is_train):
    return Broken()(record, is_train)
