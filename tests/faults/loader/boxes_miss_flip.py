"""The loader's own mapper flips the image alone."""

from tests.correct.loader._parts import Images, Job
from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "loader/targets-follow-objects"
SAYS = "the image is flipped and the boxes are not"


class Careless(Mapper):
    def flip_boxes(self, width):
        pass


class Broken(Job):
    def dataset(self):
        return Images(self.records, self.is_train, Careless)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
