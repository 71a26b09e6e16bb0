"""The sound steps of a bootstrap loader. Each fault replaces one."""

import torch
from detectron2.structures import Instances


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def predict(model, images):
    model.eval()
    with torch.no_grad():
        return [output["instances"] for output in model([{"image": image} for image in images])]


def training_input(image, found):
    truth = Instances(found.image_size, gt_boxes=found.pred_boxes, gt_classes=found.pred_classes)
    return {"image": image, "instances": truth}


def label(images, predictions, min_score):
    pairs = zip(images, (found[found.scores >= min_score] for found in predictions), strict=False)
    return [training_input(image, found) for image, found in pairs if len(found)]
