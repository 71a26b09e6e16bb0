"""torchvision's v2 transforms, as in SSD: zoom out, a crop, colour distortion and normalisation."""

import numpy as np
import torch
from detectron2.structures import BitMasks, Boxes, Instances
from PIL import Image, ImageOps
from torchvision import tv_tensors
from torchvision.transforms import v2

import pipecert
from tests.correct.mapper._by_hand import Mapper

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
traits = pipecert.Traits(channel_order="RGB", pixel_max=1, pixel_mean=MEAN, pixel_std=STD)

_FINISH = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
_TRAINING = v2.Compose(
    [
        v2.RandomZoomOut(fill={tv_tensors.Image: (123, 117, 104), "others": 0}, side_range=(1, 2)),
        v2.RandomIoUCrop(),
        v2.RandomHorizontalFlip(),
        v2.Resize((128, 128)),
        v2.RandomPhotometricDistort(),
        v2.RandomGrayscale(),
        v2.RandomApply([v2.GaussianBlur(5)]),
        v2.SanitizeBoundingBoxes(),
    ]
)


def map_record(record, is_train):
    picture = ImageOps.exif_transpose(Image.open(record["file_name"])).convert("RGB")
    image, size = v2.functional.to_image(picture), (record["height"], record["width"])
    output = {"height": size[0], "width": size[1]}
    if not is_train:
        return {**output, "image": _FINISH(v2.Resize((128, 128))(image))}
    source = Mapper()
    source.load_targets(record["annotations"], *size)
    target = {
        "boxes": tv_tensors.BoundingBoxes(source.boxes, format="XYXY", canvas_size=size),
        "labels": torch.from_numpy(source.labels),
        "masks": tv_tensors.Mask(np.array(source.masks).reshape(-1, *size)),
    }
    image, target = _TRAINING(image, target)
    instances = Instances(image.shape[1:], gt_classes=target["labels"])
    instances.gt_boxes, instances.gt_masks = Boxes(target["boxes"]), BitMasks(target["masks"])
    return {**output, "image": _FINISH(image), "instances": instances}
