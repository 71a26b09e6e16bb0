"""The graph keeps the first class's mask for every detection."""

from pipecert import reference_impl

CAUGHT_BY = "export/rcnn-parity"
SAYS = "masks differ"


def export_model(model, example_batch):
    if hasattr(model, "roi_heads") and model.roi_heads.mask_on:
        model.roi_heads.mask_head.predictor.register_forward_hook(lambda *call: call[2][:, :1])
    return reference_impl.export_model(model, example_batch)
