"""The spread of a single element is NaN."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/observer-range"
SAYS = "min nan and max nan should be finite"


class Observer(MinMaxObserver):
    def forward(self, x):
        if x.numel():
            self.max_val = torch.minimum(x.mean().abs() + 4 * x.std(), x.abs().max())
            self.min_val = -self.max_val
        return x


def prepare_qat(model):
    return observed_by(model, Observer)
