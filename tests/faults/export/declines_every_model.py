"""No model is exported, so nothing could be compared."""

CAUGHT_BY = ["export/rcnn-parity", "export/retinanet-parity"]
SAYS = "exports neither model"


def export_model(model):
    raise NotImplementedError
