"""Images are renumbered, and annotations still hold the old ids."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = ["merge/sound-ids"]
SAYS = "has image_id"


def merge_datasets(datasets):
    result = merge(datasets)
    old = [a["image_id"] for coco in datasets for a in coco["annotations"]]
    for annotation, image_id in zip(result["annotations"], old, strict=True):
        annotation["image_id"] = image_id
    return result
