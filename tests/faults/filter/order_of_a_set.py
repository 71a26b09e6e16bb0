"""Classes are numbered in the order of a set, which differs from process to process."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/same-on-every-rank"
SAYS = "Sort the names"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    order = list({category["name"] for category in coco["categories"]})
    for annotation in coco["annotations"]:
        annotation["category_id"] = order.index(
            coco["categories"][annotation["category_id"]]["name"]
        )
    coco["categories"] = [{"id": label, "name": name} for label, name in enumerate(order)]
    return saved(coco)
