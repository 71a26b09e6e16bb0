"""Labels are read in the dataset's own class list, not the merged one."""

from pipecert import reference_impl

CAUGHT_BY = "detectron2/source-scores"
SAYS = "perfect predictions score AP"


def merge_datasets(datasets):
    return reference_impl.merge_datasets(datasets)


def to_dataset_ids(labels, dataset_index, datasets):
    ids = sorted(category["id"] for category in datasets[dataset_index]["categories"])
    return [ids[label % len(ids)] for label in labels]
