"""ImageList gives the whole batch the first image's dtype."""

from detectron2.structures import ImageList

from pipecert.reference_impl import export

CAUGHT_BY = "export/mixed-dtypes"
SAYS = "floats are truncated"


def to_export_inputs(batch, size_divisibility):
    images = ImageList.from_tensors([item["image"] for item in batch], size_divisibility)
    return images.tensor, export.to_export_inputs(batch)[1]
