"""detectron2's loaders as they come: ranks from the group, a shared seed, grouping by shape."""

from detectron2.data import build_detection_test_loader, build_detection_train_loader
from detectron2.data import transforms as T

import pipecert
from tests.correct.mapper._stock import stock_mappers

traits = pipecert.Traits(sampler_seeding="global_per_rank")

_MAPPERS = stock_mappers(
    [
        T.RandomCrop("relative_range", (0.7, 0.7)),
        T.ResizeShortestEdge((64, 96), 160),
        T.RandomFlip(),
        T.RandomBrightness(0.7, 1.3),
    ]
)


def make_loader(records, is_train, batch_size, workers):
    if not is_train:
        return build_detection_test_loader(records, mapper=_MAPPERS[False], num_workers=workers)
    return build_detection_train_loader(
        records, mapper=_MAPPERS[True], total_batch_size=batch_size, num_workers=workers
    )
