"""The exported heatmaps are upside down."""

from pipecert import reference_impl

CAUGHT_BY = "export/keypoint-parity"
SAYS = "keypoints moved"


def export_model(model, example_batch):
    if hasattr(model, "roi_heads") and model.roi_heads.keypoint_on:
        model.roi_heads.keypoint_head.score_lowres.register_forward_hook(lambda *c: c[2].flip(2))
    return reference_impl.export_model(model, example_batch)
