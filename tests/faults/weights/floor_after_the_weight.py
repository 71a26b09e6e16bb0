"""A weight below 1 is lost in the floor of 1."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/dataset-weights"
SAYS = "floor of 1"


def repeat_factors(datasets, threshold, dataset_weights):
    pairs = zip(datasets, dataset_weights, strict=True)
    return [max(1, w * f) for coco, w in pairs for f in dataset_factors(coco, threshold)]
