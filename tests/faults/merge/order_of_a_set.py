"""Classes are numbered in the order of a set, which differs from process to process."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/same-on-every-rank"
SAYS = "Sort the names"


def merge_datasets(datasets):
    coco = merge(datasets)
    order = list({category["name"] for category in coco["categories"]})
    for annotation in coco["annotations"]:
        annotation["category_id"] = order.index(
            coco["categories"][annotation["category_id"]]["name"]
        )
    coco["categories"] = [{"id": label, "name": name} for label, name in enumerate(order)]
    return {**coco, "class_lists": None}
