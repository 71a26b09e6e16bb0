"""The model predicts outside no_grad."""

from tests.faults.bootstrap._steps import chunks, label

CAUGHT_BY = "bootstrap/labels-images"
SAYS = "gradients"


def make_bootstrap_loader(model, images, batch_size, min_score):
    outputs = model.eval()([{"image": image} for image in images])
    return chunks(label(images, [output["instances"] for output in outputs], min_score), batch_size)
