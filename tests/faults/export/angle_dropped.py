"""The fifth column of a box is cut off."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/rotated-boxes"
SAYS = "came back as Boxes"


def assemble_outputs(image_sizes, outputs):
    outputs["bbox_nms"] = outputs["bbox_nms"][:, :4]
    return export.assemble_outputs(image_sizes, outputs)
