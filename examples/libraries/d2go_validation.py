"""d2go's evaluation loop, as it runs between steps of QAT while the observers are on."""

from d2go.evaluation.evaluator import inference_on_dataset


def validate(model, batches):
    inference_on_dataset(model, batches, evaluator=None)
