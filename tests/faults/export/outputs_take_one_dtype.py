"""All outputs are cast to the dtype of class_nms."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/keeps-detections"
SAYS = "changed or truncated"


def assemble_outputs(image_sizes, outputs):
    outputs = {name: value.to(outputs["class_nms"].dtype) for name, value in outputs.items()}
    return export.assemble_outputs(image_sizes, outputs)
