"""TorchScript through detectron2's TracingAdapter, and inputs through its ImageList."""

import torch
from detectron2.structures import ImageList

from tests.correct.export._tracing import one_by_one, traced


def to_export_inputs(batch, size_divisibility):
    images = ImageList.from_tensors([item["image"].float() for item in batch], size_divisibility)
    sizes = zip(batch, images.image_sizes, strict=True)
    return images.tensor, torch.tensor([[h, w, item["height"] / h] for item, (h, w) in sizes])


def export_model(model, example_batch):
    return one_by_one(traced(model, example_batch))
