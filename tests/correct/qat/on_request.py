"""Only `prepare_qat`, with a symmetric observer that moves its range on request."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by


class FourSigmaObserver(MinMaxObserver):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.register_buffer("bound", torch.tensor(torch.nan))

    def forward(self, x):
        if x.numel():
            bound = torch.minimum(x.mean().abs() + 4 * x.std(correction=0), x.abs().max())
            self.bound = bound if self.bound.isnan() else self.bound.lerp(bound, 0.1)
        return x

    def update_stat(self):
        if not self.bound.isnan():
            self.min_val, self.max_val = -self.bound, self.bound


def prepare_qat(model):
    return observed_by(model, FourSigmaObserver)
