"""eval() does not stop the observers."""

from tests.correct.qat._stock import run_batches

CAUGHT_BY = "qat/validation-changes-nothing"
SAYS = "eval() does not stop observers"


def validate(model, batches):
    run_batches(model.eval(), batches)
    model.train()
