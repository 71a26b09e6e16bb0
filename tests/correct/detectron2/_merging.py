"""A merge into a sorted class list, with every id from 0 and only the keys that training needs."""

import numpy as np


def sorted_keys(datasets, key):
    return sorted({category[key] for dataset in datasets for category in dataset["categories"]})


def merge_sorted(datasets, key):
    keys = sorted_keys(datasets, key)
    names = {c[key]: c["name"] for dataset in datasets for c in dataset["categories"]}
    images, annotations = [], []
    for number, dataset in enumerate(datasets):
        labels = {c["id"]: keys.index(c[key]) for c in dataset["categories"]}
        ids = {image["id"]: len(images) + i for i, image in enumerate(dataset["images"])}
        for image in dataset["images"]:
            name = f"{number}/{image['file_name']}"
            images.append({**image, "id": ids[image["id"]], "file_name": name})
        for source in dataset["annotations"]:
            annotation = {field: value for field, value in source.items() if field != "area"}
            annotation.update(
                id=len(annotations),
                image_id=ids[source["image_id"]],
                category_id=np.int64(labels[source["category_id"]]),
                bbox=np.array(source["bbox"], dtype=np.float32),
            )
            annotations.append(annotation)
    categories = [{"id": label, "name": names[each]} for label, each in enumerate(keys)]
    return {"images": images, "annotations": annotations, "categories": categories}
