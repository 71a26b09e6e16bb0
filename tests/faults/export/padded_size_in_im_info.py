"""im_info is read off the padded tensor."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/im-info"
SAYS = "im_info holds the padded size"


def to_export_inputs(batch, size_divisibility):
    data, im_info = export.to_export_inputs(batch, size_divisibility)
    im_info[:, 0], im_info[:, 1] = data.shape[2:]
    return data, im_info
