"""Crowd annotations are left out of the frequencies."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/follows-frequency"
SAYS = "crowd annotations are not counted"


def repeat_factors(datasets, threshold):
    datasets = [
        {**d, "annotations": [a for a in d["annotations"] if not a["iscrowd"]]} for d in datasets
    ]
    return [f for coco in datasets for f in dataset_factors(coco, threshold)]
