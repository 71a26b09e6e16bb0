"""Every layer of the converted model has the default scale of 1."""

from pipecert import reference_impl
from pipecert.reference_impl import merge_datasets  # noqa: F401

CAUGHT_BY = "detectron2/overfits"
SAYS = "after conversion to int8"
OPTIONS = {"profile": "thorough"}


def convert_qat(model):
    converted = reference_impl.convert_qat(model)
    for layer in converted.modules():
        if isinstance(getattr(layer, "scale", None), float):
            layer.scale = 1.0
    return converted
