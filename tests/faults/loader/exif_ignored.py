"""The loader's own mapper reads the pixels as they are stored."""

import numpy as np
from PIL import Image

from tests.correct.loader._parts import Images, Job
from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "loader/reads-unusual-files"
SAYS = "EXIF orientation is not applied"


class Careless(Mapper):
    def read(self, path):
        return np.asarray(Image.open(path).convert("RGB"))


class Broken(Job):
    def dataset(self):
        return Images(self.records, self.is_train, Careless)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
