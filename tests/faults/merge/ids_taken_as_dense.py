"""A class is looked up at position id - 1."""

from tests.correct.merge.sorted_names_from_zero import merge_datasets as merge

CAUGHT_BY = "merge/keeps-class"
SAYS = "but came back as"


def merge_datasets(datasets):
    def name_at(categories, key):
        return categories[(key - 1) % len(categories)]["name"]

    def misread(categories):
        named = [{**c, "name": name_at(categories, c["id"])} for c in categories]
        return named + [{**c, "id": -1 - i} for i, c in enumerate(categories)]

    return merge([{**coco, "categories": misread(coco["categories"])} for coco in datasets])
