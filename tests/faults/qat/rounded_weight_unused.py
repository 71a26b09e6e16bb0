"""The weight is fake-quantized, and the layer then computes with the float one."""

from torch import nn
from torch.ao import quantization

from tests.correct.qat._models import classifier

CAUGHT_BY = "qat/quantizes"
SAYS = "the rounded one is thrown away"


class QuantLinear(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer
        self.inputs = quantization.default_fake_quant()
        self.weights = quantization.default_weight_fake_quant()

    def forward(self, x):
        self.weights(self.layer.weight)
        return self.layer(self.inputs(x))


def own_model(num_classes):
    return classifier(num_classes)


def prepare_qat(model):
    model[-1] = QuantLinear(model[-1])
    return model
