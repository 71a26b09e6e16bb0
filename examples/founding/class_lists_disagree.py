"""Wrong on purpose: labels count the merged classes, but each dataset keeps its own class list.

With A = {1 person} and B = {2 dog}, dog is label 1 while B's list is ['dog'], so whatever reads
that list names the wrong class or none. DensePose's merging of categories has this fault.

    ./run pytest --pipeline=examples/founding/class_lists_disagree.py --pipecert-suites=merge

The fix is to give every dataset the merged list: `[names[key] for key in sorted(names)]`.
"""

import pipecert

CAUGHT_BY = "merge/class-lists"
SAYS = "class list is"

traits = pipecert.Traits(merge_key="id")


def merge_datasets(datasets):
    names = {c["id"]: c["name"] for coco in datasets for c in coco["categories"]}
    images, annotations, class_lists = [], [], []
    for coco in datasets:
        new_id = {image["id"]: n for n, image in enumerate(coco["images"], len(images) + 1)}
        images += [{**image, "id": new_id[image["id"]]} for image in coco["images"]]
        for n, annotation in enumerate(coco["annotations"], len(annotations) + 1):
            annotations.append({**annotation, "id": n, "image_id": new_id[annotation["image_id"]]})
        class_lists.append([names[key] for key in sorted(c["id"] for c in coco["categories"])])
    return {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": key, "name": name} for key, name in names.items()],
        "class_lists": class_lists,
    }
