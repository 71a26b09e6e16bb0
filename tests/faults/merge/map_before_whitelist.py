"""The whitelist is held against the mapped names."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/category-maps"
SAYS = "before the whitelist"


def merge_datasets(datasets, whitelists, category_maps):
    late = [
        None
        if allowed is None
        else [
            c["name"] for c in coco["categories"] if (m or {}).get(c["name"], c["name"]) in allowed
        ]
        for coco, allowed, m in zip(datasets, whitelists, category_maps, strict=True)
    ]
    return merge(datasets, late, category_maps)
