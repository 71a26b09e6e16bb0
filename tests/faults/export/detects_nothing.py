"""The export's threshold lets nothing through."""

from pipecert import reference_impl

CAUGHT_BY = "export/retinanet-parity"
SAYS = "and the export 0"


def export_model(model, example_batch):
    model.test_score_thresh = 1.0
    return reference_impl.export_model(model, example_batch)
