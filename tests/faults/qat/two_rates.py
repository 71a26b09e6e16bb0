"""The lower bound follows the data faster than the upper."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/observer-history"
SAYS = "should be less than max"


class Observer(MinMaxObserver):
    def forward(self, x):
        if x.numel():
            low, high = torch.aminmax(x)
            is_first = self.min_val.isinf()
            self.min_val = low if is_first else self.min_val.lerp(low, 0.1)
            self.max_val = high if is_first else self.max_val.lerp(high, 0.01)
        return x


def prepare_qat(model):
    return observed_by(model, Observer)
