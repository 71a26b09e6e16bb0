"""The upper bound comes from a signed mean, and the lower is its negative."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/observer-range"
SAYS = "min 3.814697265625e-05 should be less than max -3.814697265625e-05"


class Observer(MinMaxObserver):
    def forward(self, x):
        if x.numel():
            self.max_val = torch.minimum(x.mean() + 4 * x.std(correction=0), x.abs().max())
            self.min_val = -self.max_val
        return x


def prepare_qat(model):
    return observed_by(model, Observer)
