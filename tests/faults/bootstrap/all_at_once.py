"""inference_batch_size is ignored."""

from tests.faults.bootstrap._steps import chunks, label, predict

CAUGHT_BY = "bootstrap/batch-sizes"
SAYS = "images at once"


def make_bootstrap_loader(model, images, batch_size, inference_batch_size, min_score):
    return chunks(label(images, predict(model, images), min_score), batch_size)
