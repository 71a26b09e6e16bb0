"""The caller's list is sorted."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/inputs-unchanged"
SAYS = "keep[0] was"


def write_filtered_json(source, keep):
    keep.sort()
    return saved(filtered(source, keep))
