"""The next free id is the largest one, which an empty dataset lacks."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/sound-ids"
SAYS = "raised ValueError"


def merge_datasets(datasets):
    highest = [max(image["id"] for image in coco["images"]) for coco in datasets]
    return {**merge(datasets), "info": {"offsets": highest}}
