"""Returns the source where nothing has to go, or else writes beside it under a content hash."""

import hashlib
import json

import pipecert

traits = pipecert.Traits(shared_label_space=False)


def write_filtered_json(source, keep):
    coco = json.loads(source.read_bytes())
    dropped = {c["id"] for c in coco["categories"] if c["name"] not in keep}
    if not dropped:
        return source
    coco["categories"] = [c for c in coco["categories"] if c["id"] not in dropped]
    coco["annotations"] = [a for a in coco["annotations"] if a["category_id"] not in dropped]
    content = json.dumps(coco, ensure_ascii=False, indent=1).encode()
    target = source.with_name(f"{hashlib.md5(content).hexdigest()}.json")
    target.write_bytes(content)
    return target
