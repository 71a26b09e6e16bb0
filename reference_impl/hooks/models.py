"""Hooks for quantization-aware training and evaluation."""
