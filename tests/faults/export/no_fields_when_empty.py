"""An image without detections gets a bare Instances."""

from detectron2.structures import Instances

from pipecert.reference_impl import export

CAUGHT_BY = "export/keeps-detections"
SAYS = "even with no detections"


def assemble_outputs(image_sizes, outputs):
    results = export.assemble_outputs(image_sizes, outputs)
    return [found if len(found) else Instances(found.image_size) for found in results]
