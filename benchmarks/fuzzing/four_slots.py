"""The files take turns in four slots, so a fifth result overwrites the first."""

import json

from benchmarks.fuzzing import trivial


def write_filtered_json(source, keep, workdir):
    with (workdir / "log").open("a") as log:
        log.write(".")
        slot = log.tell() % 4
    target = workdir / f"{slot}.json"
    target.write_text(json.dumps(trivial.filtered(json.loads(source.read_bytes()), keep)))
    return target
