"""A fake-quantizer that inherits nothing from torch's, and observes only in training mode."""

import torch
from torch import nn

from tests.correct.qat._stock import run_batches


class RangeFakeQuant(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("min_val", torch.tensor(torch.inf))
        self.register_buffer("max_val", torch.tensor(-torch.inf))

    def forward(self, x):
        if self.training and x.numel():
            self.min_val = torch.minimum(self.min_val, x.detach().min())
            self.max_val = torch.maximum(self.max_val, x.detach().max())
        scale = ((self.max_val - self.min_val) / 255).clamp(min=1e-8)
        return x + ((x / scale).round() * scale - x).detach()


def prepare_qat(model):
    model.backbone.stem.conv1.activation = RangeFakeQuant()
    return model


def validate(model, batches):
    run_batches(model.eval(), batches)
    model.train()
