"""A copy of the model labels each image beforehand, and a DataLoader batches them."""

import copy

import torch
from detectron2.structures import Instances


def make_bootstrap_loader(model, images, batch_size, min_score):
    teacher, labelled = copy.deepcopy(model).eval(), []
    for image in images:
        with torch.inference_mode():
            [found] = teacher.inference([{"image": image}])
        if good := [index for index, score in enumerate(found.scores) if score >= min_score]:
            truth = Instances(image.shape[1:], gt_boxes=found.pred_boxes[good[::-1]])
            truth.gt_classes = found.pred_classes[good[::-1]]
            labelled.append({"image": image.to(torch.uint8), "instances": truth})
    return torch.utils.data.DataLoader(labelled, batch_size, collate_fn=list)
