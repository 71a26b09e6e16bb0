"""The same graph in onnxruntime, where keypoints fail, and numpy inputs with a grey border."""

import math

import numpy as np

from tests.correct.export._tracing import one_by_one, through_onnx


def to_export_inputs(batch, size_divisibility):
    images = [item["image"].numpy() for item in batch]
    sides = np.max([image.shape[1:] for image in images], axis=0).tolist()
    height, width = (math.ceil(side / size_divisibility) * size_divisibility for side in sides)
    data = np.full((len(batch), 3, height, width), 114, np.float32)
    for slot, image in zip(data, images, strict=True):
        slot[:, : image.shape[1], : image.shape[2]] = image
    rows = [[*x["image"].shape[1:], x["height"] / x["image"].shape[1]] for x in batch]
    return data, np.array(rows, np.float32)


def export_model(model, example_batch):
    return one_by_one(through_onnx(model, example_batch, opset=16))
