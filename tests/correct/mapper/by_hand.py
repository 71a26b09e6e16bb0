"""Plain numpy for training only: both flips, noise, an erased patch and a filter on size."""

import numpy as np

import pipecert
from tests.correct.mapper._by_hand import Mapper

traits = pipecert.Traits(mask_format="bitmask", pixel_max=1)


class Noisy(Mapper):
    def augment(self):
        super().augment()
        if np.random.rand() < 0.5:
            self.flip_vertically()
        self.image = self.image + np.random.normal(0, 8, self.image.shape)
        x, y = np.random.randint(0, 90, 2)
        self.image[y : y + 30, x : x + 30] = np.random.randint(256)

    def kept(self, boxes):
        return np.flatnonzero((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) > 24**2)[::-1]

    def tensor(self):
        return super().tensor().float() / 255


def map_record(record):
    return Noisy()(record, is_train=True)
