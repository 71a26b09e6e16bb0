"""Probabilities are taken for logits."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/class-masks"
SAYS = "already holds probabilities"


def assemble_outputs(image_sizes, outputs):
    if "mask_fcn_probs" in outputs:
        outputs["mask_fcn_probs"] = outputs["mask_fcn_probs"].sigmoid()
    return export.assemble_outputs(image_sizes, outputs)
