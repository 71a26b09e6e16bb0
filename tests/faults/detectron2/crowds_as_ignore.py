"""Crowds get an `ignore` flag, which detectron2 refuses."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/merged-labels"
SAYS = "detectron2 cannot load the output of merge_datasets"


def merge_datasets(datasets):
    merged = reference_impl.merge_datasets(datasets)
    annotations = [{**a, "ignore": a["iscrowd"]} for a in merged["annotations"]]
    return {**merged, "annotations": annotations}
