"""A score equal to min_score is refused."""

from tests.faults.bootstrap._steps import chunks, label, predict

CAUGHT_BY = "bootstrap/keeps-images"
SAYS = "came 0 times"


def make_bootstrap_loader(model, images, batch_size, min_score):
    return chunks(label(images, predict(model, images), min_score + 1e-6), batch_size)
