"""The file is still open, and its end still in a buffer."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/sound-ids"
SAYS = "not whole JSON"


_open = []


def write_filtered_json(source, keep, workdir):
    _open.append((workdir / f"{len(_open)}.json").open("w"))
    json.dump(filtered(source, keep), _open[-1])
    return _open[-1].name
