"""An exported graph with a batch norm, whose count of batches goes up in eval mode too."""

from torchao.quantization import pt2e

from tests.correct.qat._pt2e import prepare_stem
from tests.correct.qat._stock import run_batches


def prepare_qat(model, example_batch):
    pt2e.allow_exported_model_train_eval(prepare_stem(model, example_batch, with_norm=True)[0])
    return model


def validate(model, batches):
    run_batches(model.eval().apply(pt2e.disable_observer), batches)
    model.train().apply(pt2e.enable_observer)
