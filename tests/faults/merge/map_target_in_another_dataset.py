"""A map's target is looked up among the dataset's own classes."""

from tests.correct.merge import by_id_with_offsets as by_id

CAUGHT_BY = "merge/category-maps"
SAYS = "KeyError"


traits = by_id.traits


def merge_datasets(datasets, category_maps):
    checked = []
    for coco, mapping in zip(datasets, category_maps, strict=True):
        own = {category["id"]: category for category in coco["categories"]}
        checked.append({old: own[new]["id"] for old, new in (mapping or {}).items()})
    return by_id.merge_datasets(datasets, [None] * len(datasets), checked)
