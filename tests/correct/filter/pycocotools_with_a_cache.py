"""Keeps each source's own ids and classes, drops empty images, and caches by path and time."""

import hashlib
import json

from pycocotools.coco import COCO

import pipecert

traits = pipecert.Traits(shared_label_space=False, drops_empty_images=True, ranks_share_files=True)


def write_filtered_json(source, keep, workdir):
    key = repr((source.resolve(), source.stat().st_mtime_ns, sorted(keep)))
    target = workdir / f"{hashlib.sha1(key.encode()).hexdigest()}.json"
    if not target.exists():
        api = COCO(source)
        categories = [c for c in api.cats.values() if c["name"] in keep]
        ids = [category["id"] for category in categories]
        annotations = api.loadAnns(api.getAnnIds(catIds=ids)) if ids else []
        images = api.loadImgs(sorted({annotation["image_id"] for annotation in annotations}))
        coco = {"images": images, "annotations": annotations, "categories": categories}
        target.with_suffix(".part").write_text(json.dumps(coco))
        target.with_suffix(".part").replace(target)
    return target
