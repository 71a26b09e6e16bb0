"""A slice from -0 is the whole list."""

CAUGHT_BY = "video/last-frames"
SAYS = "other frames were chosen"


def select_frames(timestamps, strategy, k):
    return timestamps[-k:]
