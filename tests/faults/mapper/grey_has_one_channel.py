"""A grey image is not converted to three channels."""

from PIL import Image

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/reads-grey-and-rgba"
SAYS = "one channel"


class Broken(Mapper):
    def read(self, path):
        self.channels = len(Image.open(path).getbands())
        return super().read(path)

    def tensor(self):
        return super().tensor()[: self.channels]


def map_record(record, is_train):
    return Broken()(record, is_train)
