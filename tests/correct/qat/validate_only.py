"""Only `validate`, which lets the observers run and then loads the state again."""

import copy

from detectron2.evaluation import inference_context

from tests.correct.qat._stock import run_batches


def validate(model, batches):
    state = copy.deepcopy(model.state_dict())
    try:
        with inference_context(model):
            run_batches(model, batches)
    finally:
        model.load_state_dict(state)
