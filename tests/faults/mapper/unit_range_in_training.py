"""Only the training path scales pixels to 0..1."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/pixels-match-traits"
SAYS = "pixel_max=1"


class Broken(Mapper):
    def augment(self):
        super().augment()
        self.image = self.image / 255


def map_record(record, is_train):
    return Broken()(record, is_train)
