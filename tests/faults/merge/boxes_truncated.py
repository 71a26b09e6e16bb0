"""Boxes are cut to whole pixels."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "another box"


def merge_datasets(datasets):
    result = merge(datasets)
    for annotation in result["annotations"]:
        annotation["bbox"] = [int(number) for number in annotation["bbox"]]
    return result
