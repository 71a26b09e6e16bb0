"""The scale is h / height, as in the first Detectron."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/im-info"
SAYS = "the scale must be height / h"


def to_export_inputs(batch, size_divisibility):
    data, im_info = export.to_export_inputs(batch, size_divisibility)
    im_info[:, 2] = 1 / im_info[:, 2]
    return data, im_info
