"""Images of different datasets that share a file name become one."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = ["merge/keeps-annotations"]
SAYS = "not its image"


def merge_datasets(datasets):
    result, first = merge(datasets), {}
    new_id = {i["id"]: first.setdefault(i["file_name"], i)["id"] for i in result["images"]}
    annotations = [{**a, "image_id": new_id[a["image_id"]]} for a in result["annotations"]]
    return {**result, "images": list(first.values()), "annotations": annotations}
