"""The short last batch is lost."""

from tests.faults.bootstrap._steps import chunks, label, predict

CAUGHT_BY = "bootstrap/keeps-images"
SAYS = "came 0 times"


def make_bootstrap_loader(model, images, batch_size, min_score):
    batches = chunks(label(images, predict(model, images), min_score), batch_size)
    return [batch for batch in batches if len(batch) == batch_size]
