"""Boxes are snapped to a coarse grid, where small ones vanish."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/file-scores"
SAYS = "perfect predictions score AP"


def merge_datasets(datasets):
    merged = reference_impl.merge_datasets(datasets)
    annotations = [{**a, "bbox": [x // 4 * 4 for x in a["bbox"]]} for a in merged["annotations"]]
    return {**merged, "annotations": annotations}
