"""Counts classes by name over all datasets, and yields the factors."""

from collections import Counter

import pipecert

traits = pipecert.Traits(frequency_scope="pooled")


def repeat_factors(datasets, threshold):
    images = []
    for coco in datasets:
        name = {category["id"]: category["name"] for category in coco["categories"]}
        held = {image["id"]: set() for image in coco["images"]}
        for annotation in coco["annotations"]:
            held[annotation["image_id"]].add(name[annotation["category_id"]])
        images += held.values()
    counts = Counter(name for names in images for name in names)
    for names in images:
        yield max([1, *((threshold * len(images) / counts[name]) ** 0.5 for name in names)])
