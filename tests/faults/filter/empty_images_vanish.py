"""Images left without annotations are dropped, and no trait says so."""

from tests.correct.filter.sorted_in_a_new_file import filtered, saved

CAUGHT_BY = "filter/keeps-images"
SAYS = "drops_empty_images=True"


def write_filtered_json(source, keep):
    coco = filtered(source, keep)
    used = {annotation["image_id"] for annotation in coco["annotations"]}
    return saved({**coco, "images": [image for image in coco["images"] if image["id"] in used]})
