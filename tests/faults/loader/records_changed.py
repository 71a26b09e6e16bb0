"""The loader's mapper writes converted boxes back into the records."""

from tests.correct.loader._parts import Images, Job
from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "loader/targets-follow-objects"
SAYS = "changed in place"


class InPlace(Mapper):
    def own_copy(self, record):
        return dict(record)

    def corners(self, annotation):
        annotation["bbox"] = super().corners(annotation)
        return annotation["bbox"]


class Broken(Job):
    def dataset(self):
        return Images(self.records, self.is_train, InPlace)


def make_loader(records, is_train, batch_size, workers, rank, world_size, seed):
    return Broken(records, is_train, batch_size, workers, rank, world_size, seed).loader()
