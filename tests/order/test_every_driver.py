"""A fault of a sampler is caught in a loader or a shard reader that is built on it."""

import pytest

from pipecert.harness.engine.certifier import Certifier
from pipecert.harness.engine.options import Options
from pipecert.harness.reports.failure_text import failure_text
from tests.order import adapters  # noqa: F401  Imported once, inherited by each fork.
from tests.pipelines import TESTS, caught_by, declared

FAULTS = sorted((TESTS / "faults" / "sampler").glob("[!_]*.py"))

# The checks of a loader and of a shard reader that hold each rule of the sampler suite.
SAME_RULE = {
    "true-length": ("true-length ranks-take-equal-steps", "one-pass reaches-samples"),
    "equal-lengths": ("ranks-take-equal-steps", "one-pass"),
    "covers-epoch": ("ranks-do-not-repeat", "one-pass"),
    "shares-shuffle": ("ranks-do-not-repeat", ""),
    "epochs-differ": ("epochs-differ", "epochs-differ"),
    "reaches-every-index": ("training-reaches-every-image", "epochs-differ one-pass"),
    "ranks-differ": ("ranks-do-not-repeat", "ranks-differ"),
    "seeds-differ": ("seed-fixes-batches", "seeds-differ"),
    "reproducible": ("seed-fixes-batches", ""),
    "separate-processes": ("separate-processes", "separate-processes"),
    "keeps-global-seed": ("keeps-global-seed", "keeps-global-seed"),
    "restarts-at-epoch": ("restarts-at-epoch", "restarts-at-epoch"),
    "resumes-from-state": ("resumes-from-state", "resumes-from-state"),
    "workers-differ": ("workers-do-not-repeat", "workers-differ"),
    "validation-is-exact": ("validation-sees-each-image-once", "exact-validation"),
    "validation-across-processes": ("separate-processes", "separate-processes"),
}
# Only a sampler is given weights or a huge size, and a loader may weigh its images as it likes.
ONLY_FOR_SAMPLERS = {"zero-weight", "follows-weights", "even-shares", "largest-size"}

NOT_IN_LOADERS = {
    "ends_without_length": "a loader may be a generator of one epoch",
    "length_without_end": "an infinite loader may state a nominal length",
    "short_padding": "a loader never gets fewer images than ranks",
    "undeclared_tail": "a loader may drop a short batch, with a warning",
    "last_block_lost": "it needs over 4,096 images",
    "resumes_within_a_block": "it needs over 1,024 images",
}
NOT_IN_SHARDS = {
    "last_block_lost": "it needs over 4,096 samples",
    "batches_made_once": "a shard that is read in order gives the same batches",
    "spawned_workers_are_rank_zero": "tests/faults/upsampling has it, and it is slow",
    **dict.fromkeys(
        ["ends_without_length", "length_without_end", "length_ignores_ranks"],
        "a function of the epoch states no length",
    ),
    **dict.fromkeys(
        ["second_pass_is_short", "resumes_before_the_end"], "without a length, its end is unknown"
    ),
    **dict.fromkeys(["not_padded", "rounds_on_each_rank"], "a resampled epoch may have any length"),
    **dict.fromkeys(
        [
            "short_padding",
            "one_index_per_rank",
            "index_past_the_end",
            "same_tail_dropped",
            "declared_tail_never_changes",
        ],
        "in one pass, the ranks always divide the samples evenly",
    ),
}

DRIVERS = [
    ("loader", "make_loader = adapters.as_loader(fault)", NOT_IN_LOADERS),
    ("upsampling", "make_shard_loader = adapters.as_shard_reader(fault)", NOT_IN_SHARDS),
]


def combinations():
    for path in FAULTS:
        rule = caught_by(path)[-1].partition("/")[2]
        for place, (suite, hook, exempt) in enumerate(DRIVERS):
            if rule not in ONLY_FOR_SAMPLERS and SAME_RULE[rule][place] and path.stem not in exempt:
                ids = [f"{suite}/{name}" for name in SAME_RULE[rule][place].split()]
                yield pytest.param(path, suite, hook, ids, id=f"{suite}-{path.stem}")


@pytest.mark.parametrize(("path", "suite", "hook", "check_ids"), list(combinations()))
def test_a_sampler_fault_is_caught(path, suite, hook, check_ids, tmp_path):
    (tmp_path / "adapted.py").write_text(
        f"import pipecert\nfrom tests.faults.sampler import {path.stem} as fault\n"
        f"from tests.order import adapters\n{hook}\n"
        "traits = getattr(fault, 'traits', pipecert.Traits())\n"
    )
    options = {"suites": (suite,), "shrink_seconds": 0, **declared(path, "OPTIONS", {})}
    with Certifier(Options(str(tmp_path / "adapted.py"), **options)) as certifier:
        checks = {check.id: check for check in certifier.checks}
        results = (certifier.run(checks[check_id]) for check_id in check_ids)
        failed = next((result for result in results if result.outcome == "failed"), None)
    assert failed is not None
    print(failure_text(failed))
    is_a_crash = caught_by(path)[-1] in ("sampler/true-length", "sampler/equal-lengths")
    assert failed.failure.kind == "rule" or is_a_crash
