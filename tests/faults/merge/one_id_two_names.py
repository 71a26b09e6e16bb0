"""The first name seen for an id wins, so the dog of {1 cat} and {1 dog} is lost."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-class"
SAYS = "but came back as"


def merge_datasets(datasets):
    first = {}
    renamed = [
        {**coco, "categories": [first.setdefault(c["id"], c) for c in coco["categories"]]}
        for coco in datasets
    ]
    return merge(renamed)
