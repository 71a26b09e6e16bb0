"""batch_splits is taken to hold where each image ends."""

import torch

from pipecert.reference_impl import export

CAUGHT_BY = "export/splits-batches"
SAYS = "batch_splits is not read as"


def assemble_outputs(image_sizes, outputs):
    ends = outputs.pop("batch_splits", torch.tensor([len(outputs["score_nms"])])).long().tolist()
    return [
        export.assemble_outputs([size], {name: v[start:end] for name, v in outputs.items()})[0]
        for size, start, end in zip(image_sizes, [0, *ends], ends, strict=False)
    ]
