"""The dataset weights are never used."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/dataset-weights"
SAYS = "the weight is ignored"


def repeat_factors(datasets, threshold, dataset_weights):
    return [f for coco in datasets for f in dataset_factors(coco, threshold)]
