"""Every rank writes the right content over the one path."""

import json

import pipecert
from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/whole-files"
SAYS = "rewrites the first call's file"


traits = pipecert.Traits(ranks_share_files=True)


def write_filtered_json(source, keep, workdir):
    target = workdir / f"{hash((source.read_text(), *keep))}.json"
    target.write_text(json.dumps(filtered(source, keep)))
    return target
