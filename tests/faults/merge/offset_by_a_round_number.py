"""Each dataset's ids are moved by a million, which is taken to be enough."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/sound-ids"
SAYS = "annotations have the id"


def merge_datasets(datasets):
    result = merge(datasets)
    ids = [a["id"] + n * 10**6 for n, coco in enumerate(datasets) for a in coco["annotations"]]
    for annotation, new in zip(result["annotations"], ids, strict=True):
        annotation["id"] = new
    return result
