"""The factor is threshold / f."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/follows-frequency"
SAYS = "sqrt"


def repeat_factors(datasets, threshold):
    return [f**2 for coco in datasets for f in dataset_factors(coco, threshold)]
