"""im_info is an integer tensor."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/im-info"
SAYS = "the scale is truncated"


def to_export_inputs(batch, size_divisibility):
    data, im_info = export.to_export_inputs(batch, size_divisibility)
    return data, im_info.long()
