"""Tiny detectron2 models, and the way from a pipeline's output into them."""
