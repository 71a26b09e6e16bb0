"""The detectron2 suite."""
