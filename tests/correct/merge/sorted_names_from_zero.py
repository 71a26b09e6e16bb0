"""Classes sorted by name and numbered from 0, with one list of names for every source."""

import copy


def merge_datasets(datasets, whitelists=None, category_maps=None):
    targets = []
    for index, coco in enumerate(datasets):
        allowed = whitelists[index] if whitelists else None
        renames = (category_maps[index] if category_maps else None) or {}
        kept = [c for c in coco["categories"] if allowed is None or c["name"] in allowed]
        targets.append({c["id"]: renames.get(c["name"], c["name"]) for c in kept})
    names = sorted({name for target in targets for name in target.values()})
    images, annotations = [], []
    for coco, target in zip(copy.deepcopy(datasets), targets, strict=True):
        new_ids = {image["id"]: len(images) + i for i, image in enumerate(coco["images"])}
        images += [{**image, "id": new_ids[image["id"]]} for image in coco["images"]]
        for annotation in coco["annotations"]:
            if annotation["category_id"] in target:
                annotation["id"] = len(annotations) + 1
                annotation["image_id"] = new_ids[annotation["image_id"]]
                annotation["category_id"] = names.index(target[annotation["category_id"]])
                annotations.append(annotation)
    return {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": label, "name": name} for label, name in enumerate(names)],
        "class_lists": [list(names) for _ in datasets],
    }
