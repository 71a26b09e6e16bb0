"""The area is written as text, which the evaluator cannot compare."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/file-scores"
SAYS = "COCOEvaluator cannot score"


def merge_datasets(datasets):
    merged = reference_impl.merge_datasets(datasets)
    annotations = [{**a, "area": f"{a['area']:.2f}"} for a in merged["annotations"]]
    return {**merged, "annotations": annotations}
