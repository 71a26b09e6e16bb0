"""One good prediction lets in all the others of its image."""

from tests.faults.bootstrap._steps import chunks, predict, training_input

CAUGHT_BY = "bootstrap/labels-images"
SAYS = "other labels"


def make_bootstrap_loader(model, images, batch_size, min_score):
    pairs = zip(images, predict(model, images), strict=True)
    good = [training_input(*pair) for pair in pairs if (pair[1].scores >= min_score).any()]
    return chunks(good, batch_size)
