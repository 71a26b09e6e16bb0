"""`weight or 1` turns a dataset that is switched off back on."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/dataset-weights"
SAYS = "should get 0"


def repeat_factors(datasets, threshold, dataset_weights):
    pairs = zip(datasets, dataset_weights, strict=True)
    return [(w or 1) * f for coco, w in pairs for f in dataset_factors(coco, threshold)]
