"""Only the way back, from a sorted class list that is built elsewhere."""

from tests.correct.detectron2._merging import sorted_keys


def to_dataset_ids(labels, dataset_index, datasets):
    ids = {c["name"]: c["id"] for c in datasets[dataset_index]["categories"]}
    return [ids[sorted_keys(datasets, "name")[label]] for label in labels]
