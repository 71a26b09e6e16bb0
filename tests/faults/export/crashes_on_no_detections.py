"""The code after the graph needs a best detection."""

from pipecert import reference_impl

CAUGHT_BY = "export/empty-parity"
SAYS = "at least one detection"


def export_model(model, example_batch):
    exported = reference_impl.export_model(model, example_batch)

    def predict(batch):
        results = [result["instances"] for result in exported(batch)]
        return [found[found.scores >= found.scores.max() / 10] for found in results]

    return predict
