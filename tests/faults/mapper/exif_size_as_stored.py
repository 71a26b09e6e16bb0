"""The pixels are turned upright, but the size is read from the file's header."""

from PIL import Image

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/obeys-exif-orientation"
SAYS = "are not those of the original image"


class Broken(Mapper):
    def __call__(self, record, is_train):
        width, height = Image.open(record["file_name"]).size
        return {**super().__call__(record, is_train), "height": height, "width": width}


def map_record(record, is_train):
    return Broken()(record, is_train)
