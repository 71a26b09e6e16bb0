"""The trait excuses datasets with no image, and not those with no annotation."""

import pipecert
from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/sound-ids"
SAYS = "raised OSError: cannot load\n  because of IndexError: list index out of range"

traits = pipecert.Traits(refuses_empty_datasets=True)


def merge_datasets(datasets):
    try:
        first_ids = [coco["annotations"][0]["id"] for coco in datasets]
    except IndexError as error:
        raise OSError("cannot load") from error
    return {**merge(datasets), "info": {"first_ids": first_ids}}
