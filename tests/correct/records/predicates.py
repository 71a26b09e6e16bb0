"""A list of predicates, with numpy booleans."""

import numpy as np

DENSEPOSE = ["dp_x", "dp_y", "dp_I", "dp_U", "dp_V"], ["dp_x", "dp_y", "dp_vertex", "ref_model"]


def keep_record(record, min_keypoints, mask_on, densepose_on):
    annotations = record["annotations"]
    flags = np.array([flag for one in annotations for flag in one.get("keypoints", [])[2::3]])
    tests = []
    if min_keypoints:
        tests.append(np.count_nonzero(flags) >= min_keypoints)
    if mask_on:
        tests.append(any(one.get("segmentation") for one in annotations))
    if densepose_on:
        tests += [all(key in one for key in keys) for one in annotations for keys in DENSEPOSE]
    return np.any(tests or [True]) & np.any([one["iscrowd"] == 0 for one in annotations])
