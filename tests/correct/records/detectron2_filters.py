"""detectron2's own filter, which knows no option."""

from detectron2.data.build import filter_images_with_only_crowd_annotations


def keep_record(record):
    return bool(filter_images_with_only_crowd_annotations([record]))
