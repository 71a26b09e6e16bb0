"""Assembly for a detector that has boxes and nothing else."""

import numpy as np
import torch
from detectron2.structures import Boxes, Instances


def assemble_outputs(image_sizes, outputs):
    ends = np.cumsum(outputs.pop("batch_splits", torch.zeros(1)).numpy()).astype(int)[:-1].tolist()
    names = ("bbox_nms", "score_nms", "class_nms")
    if outputs.keys() - set(names):
        raise NotImplementedError
    parts = (outputs[name].tensor_split(ends) for name in names)
    return [
        Instances(size, pred_boxes=Boxes(boxes), scores=scores, pred_classes=classes.long())
        for size, boxes, scores, classes in zip(image_sizes, *parts, strict=True)
    ]
