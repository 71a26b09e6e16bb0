"""RetinaNet is decoded with detectron2's default box weights."""

from pipecert import reference_impl

CAUGHT_BY = "export/retinanet-parity"
SAYS = "box weights"


def export_model(model, example_batch):
    if hasattr(model, "box2box_transform"):
        model.box2box_transform.weights = (1.0, 1.0, 1.0, 1.0)
    return reference_impl.export_model(model, example_batch)
