"""Shuffles, renames the fields of the model's own outputs, and leaves it in eval mode."""

import random

import torch
from detectron2.structures import BitMasks


def make_bootstrap_loader(model, images, batch_size, inference_batch_size, min_score):
    model.eval()
    images, waiting = random.sample(images, len(images)), []
    while images:
        group, images = images[:inference_batch_size], images[inference_batch_size:]
        with torch.no_grad():
            outputs = model([{"image": image.to(model.device)} for image in group])
        for image, output in zip(group, outputs, strict=True):
            found = output["instances"][output["instances"].scores >= min_score]
            found.gt_boxes, found.gt_classes = found.pred_boxes, found.pred_classes
            found.gt_masks = BitMasks(found.pred_masks)
            waiting += [{"image": image, "instances": found}] if len(found) else []
        while len(waiting) >= batch_size or (waiting and not images):
            yield waiting[:batch_size]
            del waiting[:batch_size]
