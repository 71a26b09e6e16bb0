"""Images without annotations are dropped, and no trait says so."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-images"
SAYS = "drops_empty_images=True"


def merge_datasets(datasets):
    result = merge(datasets)
    used = {annotation["image_id"] for annotation in result["annotations"]}
    return {**result, "images": [image for image in result["images"] if image["id"] in used]}
