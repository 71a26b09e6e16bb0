"""A class named `background` loses its annotations."""

from benchmarks.fuzzing import trivial

NOT_OBJECTS = {"background"}


def merge_datasets(datasets, whitelists, category_maps):
    merged = trivial.merge_datasets(datasets, whitelists, category_maps)
    skipped = {c["id"] for c in merged["categories"] if c["name"] in NOT_OBJECTS}
    merged["annotations"] = [a for a in merged["annotations"] if a["category_id"] not in skipped]
    return merged
