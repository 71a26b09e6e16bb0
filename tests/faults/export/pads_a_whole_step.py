"""A side that is already a multiple grows by one more step."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/pads-images"
SAYS = "the smallest multiple"


def to_export_inputs(batch, size_divisibility):
    step = max(size_divisibility, 1)
    size = [(max(x["image"].shape[axis] for x in batch) // step + 1) * step for axis in (1, 2)]
    return export.to_export_inputs(batch, padded_size=size)
