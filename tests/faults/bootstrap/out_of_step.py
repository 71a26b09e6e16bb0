"""Images without predictions are dropped from the outputs but not from the inputs."""

from tests.faults.bootstrap._steps import chunks, label, predict

CAUGHT_BY = "bootstrap/labels-images"
SAYS = "other labels"


def make_bootstrap_loader(model, images, batch_size, min_score):
    predictions = [found for found in predict(model, images) if len(found)]
    return chunks(label(images, predictions, min_score), batch_size)
