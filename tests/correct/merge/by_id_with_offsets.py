"""Merges by id, the last name winning. Ids keep their gaps, and empty images are dropped."""

import pipecert

traits = pipecert.Traits(merge_key="id", drops_empty_images=True)


def merge_datasets(datasets, whitelists, category_maps):
    names, images, annotations, offset = {}, [], [], 1
    for coco, allowed, mapping in zip(datasets, whitelists, category_maps, strict=True):
        kept = [c for c in coco["categories"] if allowed is None or c["id"] in allowed]
        new_id = {c["id"]: (mapping or {}).get(c["id"], c["id"]) for c in kept}
        names.update({new_id[c["id"]]: c["name"] for c in kept})
        own = [a for a in coco["annotations"] if a["category_id"] in new_id]
        used = {a["image_id"] for a in own}
        images += [{**i, "id": i["id"] + offset} for i in coco["images"] if i["id"] in used]
        for a in own:
            ids = {"id": a["id"] + offset, "image_id": a["image_id"] + offset}
            annotations.append({**a, **ids, "category_id": new_id[a["category_id"]]})
        offset += 1 + max((r["id"] for r in coco["images"] + own), default=0)
    categories = [{"id": key, "name": name} for key, name in names.items()]
    return {"images": images, "annotations": annotations, "categories": categories}
