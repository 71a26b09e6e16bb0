"""im_info's one scale is applied to x as well."""

from tests.correct.export._tracing import rescaled, traced

CAUGHT_BY = "export/retinanet-parity"
SAYS = "axis by axis"


def export_model(model, example_batch):
    run = traced(model, example_batch)

    def predict(item):
        (h, w), found = item["image"].shape[1:], run(item["image"])
        found.pred_boxes.scale(item["height"] / h * w / item["width"], 1)
        return rescaled(found, item)

    return lambda batch: [predict(item) for item in batch]
