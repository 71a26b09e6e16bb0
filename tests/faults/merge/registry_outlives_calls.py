"""Every class ever seen stays in the label space."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/independent-calls"
SAYS = "made again"


_seen = {}


def merge_datasets(datasets):
    _seen.update({c["name"]: None for coco in datasets for c in coco["categories"]})
    earlier = [{"id": index, "name": name} for index, name in enumerate(_seen)]
    return merge([*datasets, {"images": [], "annotations": [], "categories": earlier}])
