"""A range of zero gives a scale of zero."""

import torch
from torch.ao.quantization import MinMaxObserver

from tests.correct.qat._stock import observed_by

CAUGHT_BY = "qat/observer-range"
SAYS = "gives the scale 0.0"


class Observer(MinMaxObserver):
    def calculate_qparams(self):
        scale = (self.max_val.clamp(min=0) - self.min_val.clamp(max=0)) / 255
        return scale.reshape(1), torch.tensor([128])


def prepare_qat(model):
    return observed_by(model, Observer)
