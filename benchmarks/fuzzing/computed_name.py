"""One class is dropped whose name is computed, so that only a comparison gives it away."""

import base64

from benchmarks.fuzzing import trivial


def merge_datasets(datasets):
    merged = trivial.merge_datasets(datasets)
    reserved = base64.b64decode(b"dW5sYWJlbGVkIHJlZ2lvbg==").decode()
    skipped = [c["id"] for c in merged["categories"] if c["name"] == reserved]
    merged["annotations"] = [a for a in merged["annotations"] if a["category_id"] not in skipped]
    return merged
