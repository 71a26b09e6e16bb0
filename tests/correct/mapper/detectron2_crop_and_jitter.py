"""DatasetMapper with crops, resizing, flips and colour jitter; boxes are tightened to masks."""

from detectron2.data import transforms as T

from tests.correct.mapper._stock import stock_mappers

_MAPPERS = stock_mappers(
    [
        T.RandomCrop("relative_range", (0.4, 0.4)),
        T.ResizeShortestEdge((64, 200), 260),
        T.RandomFlip(),
        T.RandomBrightness(0.5, 1.6),
        T.RandomContrast(0.5, 1.5),
        T.RandomSaturation(0, 2),
        T.RandomLighting(50),
    ],
    recompute_boxes=True,
)


def map_record(record, is_train):
    return _MAPPERS[is_train](record)
