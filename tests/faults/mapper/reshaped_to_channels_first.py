"""HWC becomes CHW by `reshape`, which has the right shape and scrambles the pixels."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/boxes-follow-objects"
SAYS = "the pixels are scrambled"


class Broken(Mapper):
    def tensor(self):
        image = super().tensor()
        return image.permute(1, 2, 0).reshape(image.shape)


def map_record(record, is_train):
    return Broken()(record, is_train)
