"""Every dataset is scored under the ids of the first that has the class."""

CAUGHT_BY = "detectron2/source-scores"
SAYS = "perfect predictions score AP"


def to_dataset_ids(labels, datasets):
    ids = {}
    for dataset in datasets:
        for category in dataset["categories"]:
            ids.setdefault(category["name"], category["id"])
    return [list(ids.values())[label] for label in labels]
