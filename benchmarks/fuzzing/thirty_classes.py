"""Above 30 classes, a faster path sorts the names and forgets the labels."""

from benchmarks.fuzzing import trivial


def merge_datasets(datasets):
    merged = trivial.merge_datasets(datasets)
    if len(merged["categories"]) > 30:
        names = sorted(category["name"] for category in merged["categories"])
        merged["categories"] = [{"id": id_, "name": name} for id_, name in enumerate(names, 1)]
    return merged
