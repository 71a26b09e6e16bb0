"""A class's frequency counts its annotations, not its images."""

from collections import Counter

CAUGHT_BY = "weights/follows-frequency"
SAYS = "not of annotations"


def repeat_factors(datasets, threshold):
    factors = []
    for coco in datasets:
        counts = Counter(annotation["category_id"] for annotation in coco["annotations"])
        factor = {image["id"]: 1 for image in coco["images"]}
        for a in coco["annotations"]:
            wanted = (threshold * len(factor) / counts[a["category_id"]]) ** 0.5
            factor[a["image_id"]] = max(factor[a["image_id"]], wanted)
        factors += factor.values()
    return factors
