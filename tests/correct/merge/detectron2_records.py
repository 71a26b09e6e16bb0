"""Returns dataset dicts with XYXY boxes, and refuses a dataset with no image as detectron2 does."""

import pipecert

traits = pipecert.Traits(refuses_empty_datasets=True)


def _instance(annotation, label):
    x, y, width, height = annotation["bbox"]
    instance = {"bbox": (x, y, x + width, y + height), "bbox_mode": 0, "category_id": label}
    instance |= {key: annotation[key] for key in ("iscrowd", "segmentation") if annotation[key]}
    if points := annotation.get("keypoints"):
        instance["keypoints"] = [v + 0.5 * (i % 3 < 2) for i, v in enumerate(points)]
    return instance


def merge_datasets(datasets):
    classes = sorted({each["name"] for coco in datasets for each in coco["categories"]})
    records = []
    for coco in datasets:
        assert coco["images"], "the dataset is empty"
        labels = {each["id"]: classes.index(each["name"]) for each in coco["categories"]}
        for image in coco["images"]:
            own = [each for each in coco["annotations"] if each["image_id"] == image["id"]]
            instances = [_instance(each, labels[each["category_id"]]) for each in own]
            records.append({**image, "image_id": image["id"], "annotations": instances})
    return {"records": records, "thing_classes": classes, "class_lists": [classes] * len(datasets)}
