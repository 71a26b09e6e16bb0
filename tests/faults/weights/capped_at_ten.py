"""No image is repeated more than ten times."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/follows-frequency"
SAYS = "should get 38"


def repeat_factors(datasets, threshold):
    return [min(f, 10) for coco in datasets for f in dataset_factors(coco, threshold)]
