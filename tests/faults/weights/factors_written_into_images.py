"""Each image dict is given its factor."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/inputs-unchanged"
SAYS = "was added"


def repeat_factors(datasets, threshold):
    for coco in datasets:
        for image, factor in zip(coco["images"], dataset_factors(coco, threshold), strict=True):
            image["repeat"] = float(factor)
    return [image["repeat"] for coco in datasets for image in coco["images"]]
