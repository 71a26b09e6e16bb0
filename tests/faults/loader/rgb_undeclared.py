"""The loader's own mapper gives RGB, and no trait says so."""

from tests.correct.loader._parts import Images, Job
from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "loader/pixels-match-traits"
SAYS = 'channel_order="RGB"'


class Careless(Mapper):
    def tensor(self):
        return super().tensor().flip(0)


class Broken(Job):
    def dataset(self):
        return Images(self.records, self.is_train, Careless)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
