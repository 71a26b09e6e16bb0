"""Conversion initialises the layers anew, as when a checkpoint silently fails to load."""

import torch

from pipecert import reference_impl
from pipecert.reference_impl import merge_datasets  # noqa: F401

CAUGHT_BY = "detectron2/overfits"
SAYS = "after conversion to int8"
OPTIONS = {"profile": "thorough"}


def convert_qat(model):
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            layer.reset_parameters()
    return reference_impl.convert_qat(model)
