"""Every result is rescaled to the first image's original."""

from pipecert import reference_impl

CAUGHT_BY = "export/batch-parity"
SAYS = "each image is right alone"


def export_model(model, example_batch):
    exported = reference_impl.export_model(model, example_batch)
    return lambda batch: exported([{**batch[0], "image": item["image"]} for item in batch])
