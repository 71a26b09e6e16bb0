"""Polygons come back as RLE from another rasteriser, which fills their outlines too."""

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge


def _redrawn(polygons, image):
    canvas = Image.new("L", (image["width"], image["height"]))
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(polygon, fill=1)
    return mask.encode(np.asfortranarray(canvas))


def merge_datasets(datasets):
    merged = merge(datasets)
    images = {image["id"]: image for image in merged["images"]}
    annotations = [dict(each) for each in merged["annotations"]]
    for each in annotations:
        if each["segmentation"] and isinstance(each["segmentation"], list):
            each["segmentation"] = _redrawn(each["segmentation"], images[each["image_id"]])
    return {**merged, "annotations": annotations}
