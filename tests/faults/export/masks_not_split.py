"""Every image takes its masks from the start of the batch."""

import torch

from pipecert.reference_impl import export

CAUGHT_BY = "export/splits-batches"
SAYS = "has a mask of detection"


def assemble_outputs(image_sizes, outputs):
    results = export.assemble_outputs(image_sizes, outputs)
    if (masks := outputs.get("mask_fcn_probs")) is not None:
        for found in results:
            found.pred_masks = masks[torch.arange(len(found)), found.pred_classes][:, None]
    return results
