"""One batch at most follows each step of inference, so DensePose gives sizes [2, 2, 4]."""

from tests.faults.bootstrap._steps import chunks, label, predict

CAUGHT_BY = "bootstrap/batch-sizes"
SAYS = "other sizes"


def make_bootstrap_loader(model, images, batch_size, inference_batch_size, min_score):
    waiting = []
    for group in chunks(images, inference_batch_size):
        waiting += label(group, predict(model, group), min_score)
        if len(waiting) >= batch_size:
            yield waiting[:batch_size]
            del waiting[:batch_size]
    if waiting:
        yield waiting
