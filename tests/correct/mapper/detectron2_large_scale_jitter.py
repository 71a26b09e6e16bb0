"""DatasetMapper with large-scale jitter: a wide range of sizes, cut or padded to a square."""

from detectron2.data import transforms as T

from tests.correct.mapper._stock import stock_mappers

_MAPPERS = stock_mappers(
    [
        T.RandomFlip(),
        T.ResizeScale(0.1, 2.0, 256, 256),
        T.FixedSizeCrop((256, 256)),
    ],
    use_instance_mask=False,
)


def map_record(record, is_train):
    return _MAPPERS[is_train](record)
