"""An image without annotations gets no factor."""

from tests.correct.weights.matrix_of_probabilities import dataset_factors

CAUGHT_BY = "weights/follows-frequency"
SAYS = "came back for"


def repeat_factors(datasets, threshold):
    factors = []
    for coco in datasets:
        used = {annotation["image_id"] for annotation in coco["annotations"]}
        pairs = zip(coco["images"], dataset_factors(coco, threshold), strict=True)
        factors += [factor for image, factor in pairs if image["id"] in used]
    return factors
