"""The class id 1000 marks pseudo-labels, which are not counted."""

from benchmarks.fuzzing import trivial


def repeat_factors(datasets, threshold, dataset_weights, pseudo_label=1000):
    counted = [
        {
            **coco,
            "annotations": [a for a in coco["annotations"] if a["category_id"] != pseudo_label],
        }
        for coco in datasets
    ]
    return trivial.repeat_factors(counted, threshold, dataset_weights)
