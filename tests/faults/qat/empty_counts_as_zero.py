"""An empty tensor is observed as a zero."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/empty-input"
SAYS = "an empty tensor, and its min_val went from"


class Observer(MinMaxObserver):
    def forward(self, x):
        super().forward(x if x.numel() else torch.zeros(1))
        return x


def prepare_qat(model):
    return observed_by(model, Observer)
