"""The padding goes before the image."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/pads-images"
SAYS = "padding at the right and bottom"


def to_export_inputs(batch, size_divisibility):
    data, im_info = export.to_export_inputs(batch, size_divisibility)
    for index, (h, w, _) in enumerate(im_info.long().tolist()):
        data[index] = data[index].roll((-h, -w), (1, 2))
    return data, im_info
