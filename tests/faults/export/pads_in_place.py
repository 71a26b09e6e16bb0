"""The batch is left holding the padded images."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/pads-images"
SAYS = "changed in place"


def to_export_inputs(batch, size_divisibility):
    data, im_info = export.to_export_inputs(batch, size_divisibility)
    for item, padded in zip(batch, data, strict=True):
        item["image"] = padded
    return data, im_info
