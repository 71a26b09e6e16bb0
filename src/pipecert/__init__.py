"""Certify a detection data pipeline with `pytest --pipeline=mymodule`."""

from pipecert.harness.traits import Traits

__all__ = ["Traits"]
