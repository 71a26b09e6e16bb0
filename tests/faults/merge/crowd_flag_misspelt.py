"""The flag is read from `is_crowd`, and so is always 0."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = ["merge/keeps-annotations", "merge/keeps-crowds"]
SAYS = "crowd flag is reset"


def merge_datasets(datasets):
    result = merge(datasets)
    for annotation in result["annotations"]:
        annotation["iscrowd"] = annotation.get("is_crowd", 0)
    return result
