"""The fake-quantizers are only removed."""

from torch import nn

from tests.correct.qat._stock import quantize_stem

CAUGHT_BY = "qat/converts"
SAYS = "no integer weight"


def prepare_qat(model):
    return quantize_stem(model)


def convert_qat(model):
    layers = model.backbone.stem.conv1
    conv = nn.Conv2d(3, 8, 7, stride=2, padding=3, bias=False)
    conv.weight = layers[0].module.weight
    layers[0] = conv
    return model
