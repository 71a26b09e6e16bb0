"""COCO inputs for checks, and the tracing of annotations through a hook."""
