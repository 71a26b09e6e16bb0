"""eval() is never called."""

import torch

from tests.faults.bootstrap._steps import chunks, label

CAUGHT_BY = "bootstrap/leaves-model"
SAYS = "in training mode"


@torch.no_grad()
def make_bootstrap_loader(model, images, batch_size, min_score):
    outputs = model([{"image": image} for image in images])
    return chunks(label(images, [output["instances"] for output in outputs], min_score), batch_size)
