"""A file that exists is taken to be complete."""

import json

import pipecert
from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/whole-files"
SAYS = "cut short by a full disk"


traits = pipecert.Traits(ranks_share_files=True)


def write_filtered_json(source, keep, workdir):
    target = workdir / f"{hash((source.read_text(), *keep))}.json"
    if not target.exists():
        target.write_text(json.dumps(filtered(source, keep)))
    return target
