"""Annotations are written in batches, with nothing between one batch and the next."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/keeps-annotations"
SAYS = "JSON"

BATCH = 512


def write_filtered_json(source, keep, workdir):
    coco = filtered(source, keep)
    annotations = coco.pop("annotations")
    batches = (annotations[start : start + BATCH] for start in range(0, len(annotations), BATCH))
    listed = "".join(json.dumps(batch)[1:-1] for batch in batches)
    target = workdir / source.name
    target.write_text(f'{json.dumps(coco)[:-1]}, "annotations": [{listed}]}}')
    return target
