"""Quantization-aware training of detectron2 models: prepare, validate and convert to int8."""

from pipecert.reference_impl.qat.backend import fallback_notice
from pipecert.reference_impl.qat.conversion import convert_qat, prepare_qat
from pipecert.reference_impl.qat.validation import (
    fake_quantizers,
    frozen_for_validation,
    set_training,
    validate,
)

__all__ = [
    "convert_qat",
    "fake_quantizers",
    "fallback_notice",
    "frozen_for_validation",
    "prepare_qat",
    "set_training",
    "validate",
]
