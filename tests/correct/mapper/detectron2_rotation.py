"""DatasetMapper with both flips and two rotations, in RGB and with bitmasks."""

from detectron2.data import transforms as T

import pipecert
from tests.correct.mapper._stock import stock_mappers

traits = pipecert.Traits(channel_order="RGB", mask_format="bitmask")
_MAPPERS = stock_mappers(
    [
        T.RandomFlip(),
        T.RandomFlip(horizontal=False, vertical=True),
        T.RandomRotation((-20, 20), expand=False),
        T.RandomApply(T.RandomRotation((-20, 20))),
        T.ResizeShortestEdge(150),
    ],
    image_format="RGB",
    instance_mask_format="bitmask",
)


def map_record(record, is_train):
    return _MAPPERS[is_train](record)
