"""`height` and `width` become those of the resized image."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/gives-model-input"
SAYS = "are not those of the original image"


class Broken(Mapper):
    def __call__(self, record, is_train):
        output = super().__call__(record, is_train)
        output["height"], output["width"] = output["image"].shape[1:]
        return output


def map_record(record, is_train):
    return Broken()(record, is_train)
