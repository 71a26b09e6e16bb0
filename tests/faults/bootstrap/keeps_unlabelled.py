"""Images with no prediction left are trained on as background."""

from tests.faults.bootstrap._steps import chunks, predict, training_input

CAUGHT_BY = "bootstrap/keeps-images"
SAYS = "came 1 times, not 0"


def make_bootstrap_loader(model, images, batch_size, min_score):
    good = [found[found.scores >= min_score] for found in predict(model, images)]
    return chunks(list(map(training_input, images, good)), batch_size)
