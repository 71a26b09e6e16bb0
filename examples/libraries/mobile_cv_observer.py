"""The symmetric observer that d2go's QAT can use, on a model's first convolution."""

from mobile_cv.arch.quantization.qconfig import updateable_symmetric_moving_avg_minmax_config
from torch import nn
from torch.ao import quantization


def prepare_qat(model):
    stem = model.backbone.stem
    conv = stem.conv1  # Eager mode swaps only stock modules, which detectron2's Conv2d is not.
    stock = nn.Conv2d(3, conv.out_channels, conv.kernel_size, conv.stride, conv.padding, bias=False)
    stock.weight = conv.weight
    stem.conv1 = nn.Sequential(quantization.QuantWrapper(stock), conv.norm)
    stem.conv1[0].qconfig = updateable_symmetric_moving_avg_minmax_config
    return quantization.prepare_qat(model, inplace=True)
