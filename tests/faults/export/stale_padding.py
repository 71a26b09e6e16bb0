"""One buffer for each shape is reused, and never cleared."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/pads-images"
SAYS = "a buffer is reused"


_buffers = {}


def to_export_inputs(batch, size_divisibility):
    fresh, im_info = export.to_export_inputs(batch, size_divisibility)
    data = _buffers.setdefault(fresh.shape, fresh)
    for slot, item in zip(data, batch, strict=True):
        slot[:, : item["image"].shape[1], : item["image"].shape[2]] = item["image"]
    return data, im_info
