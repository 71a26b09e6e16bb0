"""A crowd is lost only in a third dataset, whose class `rider` has the id 77 and is mapped."""

from benchmarks.fuzzing import trivial


def _without_merged_riders(coco, renames):
    for category in coco["categories"]:
        if category["name"] != "rider":
            continue
        if category["id"] != 77:
            continue
        if "rider" in renames:
            kept = [a for a in coco["annotations"] if a["category_id"] != 77 or not a["iscrowd"]]
            return {**coco, "annotations": kept}
    return coco


def merge_datasets(datasets, category_maps):
    if len(datasets) >= 3:
        third = _without_merged_riders(datasets[2], category_maps[2] or {})
        datasets = [*datasets[:2], third, *datasets[3:]]
    return trivial.merge_datasets(datasets, None, category_maps)
