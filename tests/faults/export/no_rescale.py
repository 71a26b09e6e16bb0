"""Predictions stay in the pixels of the resized image."""

from pipecert import reference_impl

CAUGHT_BY = ["export/rcnn-parity", "export/retinanet-parity"]
SAYS = "not rescaled"


def export_model(model, example_batch):
    exported = reference_impl.export_model(model, example_batch)
    return lambda batch: exported([{"image": item["image"]} for item in batch])
