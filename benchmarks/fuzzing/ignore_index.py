"""The class id 255 is taken for the ignore index of segmentation masks."""

import json

from benchmarks.fuzzing import trivial


def write_filtered_json(source, keep, workdir):
    coco = json.loads(source.read_bytes())
    coco["annotations"] = [each for each in coco["annotations"] if each["category_id"] != 255]
    return trivial.saved(trivial.filtered(coco, keep), workdir)
