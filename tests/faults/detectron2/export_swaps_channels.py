"""The exported model is served RGB images, and was trained on BGR."""

from pipecert import reference_impl
from pipecert.reference_impl import merge_datasets  # noqa: F401

CAUGHT_BY = "detectron2/overfits"
SAYS = "after export"
OPTIONS = {"profile": "thorough"}


def export_model(model, example_batch):
    exported = reference_impl.export_model(model, example_batch)
    return lambda batch: exported([{**item, "image": item["image"].flip(0)} for item in batch])
