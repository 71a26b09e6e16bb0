"""To be quick on large files, the cache knows a source by its size and its first mebibyte."""

import json

from tests.correct.filter.sorted_in_a_new_file import filtered

CAUGHT_BY = "filter/independent-calls"
SAYS = "stale result"


def write_filtered_json(source, keep, workdir):
    with source.open("rb") as file:
        target = workdir / f"{hash((file.read(1 << 20), source.stat().st_size, *keep))}.json"
    if not target.exists():
        target.write_text(json.dumps(filtered(source, keep)))
    return target
