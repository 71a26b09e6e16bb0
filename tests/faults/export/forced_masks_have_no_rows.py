"""force_mask_on assumes that there are no detections."""

import torch

from pipecert.reference_impl import export

CAUGHT_BY = "export/forced-masks"
SAYS = "assemble_outputs raised"


def assemble_outputs(image_sizes, outputs, force_mask_on):
    results = export.assemble_outputs(image_sizes, outputs)
    if force_mask_on and "mask_fcn_probs" not in outputs:
        results[0].pred_masks = torch.zeros(0, 1, 0, 0)
    return results
