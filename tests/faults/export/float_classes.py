"""class_nms is passed on as it came, in floats."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/keeps-detections"
SAYS = "not cast to integers"


def assemble_outputs(image_sizes, outputs):
    results = export.assemble_outputs(image_sizes, outputs)
    results[0].pred_classes = outputs["class_nms"]
    return results
