"""Train on a model's own predictions. Needs torch and detectron2."""

from pipecert.reference_impl.bootstrap.loader import BootstrapLoader
from pipecert.reference_impl.bootstrap.points import ConfidentPoints, UniformPoints
from pipecert.reference_impl.bootstrap.targets import Target, boxes, keypoints, masks

__all__ = [
    "BootstrapLoader",
    "ConfidentPoints",
    "Target",
    "UniformPoints",
    "boxes",
    "keypoints",
    "masks",
]
