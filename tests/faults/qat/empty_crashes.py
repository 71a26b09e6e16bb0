"""The minimum of an empty tensor raises."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/empty-input"
SAYS = "saw an empty tensor, and raised"


class Observer(MinMaxObserver):
    def forward(self, x):
        self.min_val = torch.minimum(self.min_val, x.min())
        self.max_val = torch.maximum(self.max_val, x.max())
        return x


def prepare_qat(model):
    return observed_by(model, Observer)
