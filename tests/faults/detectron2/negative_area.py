"""The area is worked out as if the boxes were XYXY."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/file-scores"
SAYS = "so pycocotools leaves it out of every score"


def merge_datasets(datasets):
    merged = reference_impl.merge_datasets(datasets)
    for annotation in merged["annotations"]:
        left, top, right, bottom = annotation["bbox"]
        annotation["area"] = (right - left) * (bottom - top)
    return merged
