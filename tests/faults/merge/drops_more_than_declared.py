"""The trait excuses the lost keypoints, and not the lost masks."""

import pipecert
from tests.correct.merge.boxes_only import merge_datasets  # noqa: F401

CAUGHT_BY = "merge/keeps-annotations"
SAYS = "drops_masks=True"

traits = pipecert.Traits(drops_keypoints=True)
