"""Only the top module's flag is cleared, so batch norm goes on learning."""

import torch

from tests.faults.bootstrap._steps import chunks, label

CAUGHT_BY = "bootstrap/leaves-model"
SAYS = "running_mean changed"


@torch.no_grad()
def make_bootstrap_loader(model, images, batch_size, min_score):
    model.training = False
    outputs = model([{"image": image} for image in images])
    return chunks(label(images, [output["instances"] for output in outputs], min_score), batch_size)
