"""A class-agnostic mask is indexed by class."""

import torch

from pipecert.reference_impl import export

CAUGHT_BY = "export/agnostic-masks"
SAYS = "IndexError"


def assemble_outputs(image_sizes, outputs):
    if (masks := outputs.get("mask_fcn_probs")) is not None:
        chosen = masks[torch.arange(len(masks)), outputs["class_nms"].long()]
        outputs["mask_fcn_probs"] = chosen[:, None]
    return export.assemble_outputs(image_sizes, outputs)
