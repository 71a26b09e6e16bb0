"""What the QAT pipelines share: stock layers, and a validation pass."""

import torch
from detectron2.layers import Conv2d
from torch import nn


def stock(conv):
    """detectron2's conv, with the norm and activation that it hides, as stock modules."""
    plain = nn.Conv2d(
        conv.in_channels, conv.out_channels, conv.kernel_size, conv.stride, conv.padding, bias=False
    )
    plain.weight, plain.bias = conv.weight, conv.bias
    return nn.Sequential(plain, *filter(None, [conv.norm, conv.activation]))


def swap_convs(module, replace=stock):
    for name, child in module.named_children():
        if isinstance(child, Conv2d):
            setattr(module, name, replace(child))
        else:
            swap_convs(child, replace)
    return module


def quantize_stem(model, activation=None, weight=None):
    """Fake-quantize the first conv alone, with the stock quantizers unless others are given."""
    from torch.ao import quantization

    default = quantization.get_default_qat_qconfig("x86")
    stem = model.backbone.stem
    stem.conv1 = stock(stem.conv1)
    stem.conv1[0] = quantization.QuantWrapper(stem.conv1[0])
    stem.conv1[0].qconfig = quantization.QConfig(
        activation or default.activation, weight or default.weight
    )
    return quantization.prepare_qat(model, inplace=True)


def observed_by(model, observer):
    """Fake-quantize the first conv, with `observer` on its activations."""
    from torch.ao import quantization

    return quantize_stem(model, quantization.FakeQuantize.with_args(observer=observer))


def run_batches(model, batches):
    with torch.no_grad():
        for batch in batches:
            model(batch)


def quantize_head(model, change=lambda layer: None):
    """Fake-quantize the box regression of a RetinaNet, or an R-CNN's first FC, after `change`."""
    from torch.ao import quantization

    is_dense = hasattr(model, "head")
    head, name = (model.head, "bbox_pred") if is_dense else (model.roi_heads.box_head, "fc1")
    change(getattr(head, name))
    wrapped = quantization.QuantWrapper(getattr(head, name))
    wrapped.qconfig = quantization.get_default_qat_qconfig("x86")
    setattr(head, name, wrapped)
    return quantization.prepare_qat(model, inplace=True)
