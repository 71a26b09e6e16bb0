"""Labels follow the order of keep, and the cache's key does not."""

import hashlib
import json

CAUGHT_BY = "filter/independent-calls"
SAYS = "left out of a cache's key"


def write_filtered_json(source, keep, workdir):
    key = source.read_bytes() + repr(sorted(keep)).encode()
    path = workdir / f"{hashlib.sha256(key).hexdigest()}.json"
    if not path.exists():
        coco = json.loads(source.read_bytes())
        ids = {c["id"]: keep.index(c["name"]) for c in coco["categories"] if c["name"] in keep}
        kept = (a for a in coco["annotations"] if a["category_id"] in ids)
        coco["annotations"] = [{**a, "category_id": ids[a["category_id"]]} for a in kept]
        coco["categories"] = [{"id": id_, "name": name} for id_, name in enumerate(keep)]
        path.write_text(json.dumps(coco))
    return path
