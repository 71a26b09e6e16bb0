"""A shallow copy lets the converted boxes leak into the dataset."""

from tests.correct.mapper._by_hand import Mapper

CAUGHT_BY = "mapper/leaves-record-unchanged"
SAYS = "['bbox'][0] went from"


class Broken(Mapper):
    def own_copy(self, record):
        return dict(record)

    def corners(self, annotation):
        annotation["bbox"] = super().corners(annotation)
        return annotation["bbox"]


def map_record(record, is_train):
    return Broken()(record, is_train)
