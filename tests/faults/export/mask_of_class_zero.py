"""Every detection gets the first channel's mask."""

from pipecert.reference_impl import export

CAUGHT_BY = "export/class-masks"
SAYS = "has the mask of class 0"


def assemble_outputs(image_sizes, outputs):
    if "mask_fcn_probs" in outputs:
        outputs["mask_fcn_probs"] = outputs["mask_fcn_probs"][:, :1]
    return export.assemble_outputs(image_sizes, outputs)
