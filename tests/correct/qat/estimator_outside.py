"""The layer has its own straight-through estimator, so the rounded weight gets no gradient."""

from torch import nn
from torch.ao import quantization

from tests.correct.qat._models import classifier


class QuantLinear(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.rounding = quantization.default_weight_fake_quant()

    def forward(self, x):
        error = (self.rounding(self.weight) - self.weight).detach()
        return nn.functional.linear(x, self.weight + error, self.bias)


def own_model(num_classes):
    return classifier(num_classes)


def prepare_qat(model):
    model[-1] = QuantLinear(model[-1])
    return model
