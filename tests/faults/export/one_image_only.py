"""batch_splits is refused, as by detectron2's own assembly."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/splits-batches"
SAYS = "assemble_outputs raised"


def assemble_outputs(image_sizes, outputs):
    if outputs.get("batch_splits"):
        raise NotImplementedError
    return export.assemble_outputs(image_sizes, outputs)
