"""Predictions are scored under their labels, counted from 1."""

CAUGHT_BY = "detectron2/source-scores"
SAYS = "perfect predictions score AP"


def to_dataset_ids(labels):
    return [label + 1 for label in labels]
