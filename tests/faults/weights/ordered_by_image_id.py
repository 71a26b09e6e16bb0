"""The factors follow the sorted ids, not the list of images."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/follows-frequency"
SAYS = "should get"


def repeat_factors(datasets, threshold):
    datasets = [{**d, "images": sorted(d["images"], key=lambda i: i["id"])} for d in datasets]
    return [f for coco in datasets for f in dataset_factors(coco, threshold)]
