"""The class list is sorted after the labels were given out."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/merged-labels"
SAYS = "but came back as"


def merge_datasets(datasets):
    merged = reference_impl.merge_datasets(datasets)
    names = sorted(category["name"] for category in merged["categories"])
    return {**merged, "categories": [{"id": i, "name": n} for i, n in enumerate(names, 1)]}
