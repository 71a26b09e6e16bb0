"""A mask in several parts keeps its first."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "segmentation"


def merge_datasets(datasets):
    result = merge(datasets)
    for annotation in result["annotations"]:
        if isinstance(annotation["segmentation"], list):
            del annotation["segmentation"][1:]
    return result
