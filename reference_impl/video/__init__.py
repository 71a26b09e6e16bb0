"""Keyframes of video files, as images to predict on. Needs PyAV and torch."""

from pipecert.reference_impl.video.dataset import VideoKeyframes
from pipecert.reference_impl.video.decoding import VideoError, list_keyframes, read_keyframes
from pipecert.reference_impl.video.lists import (
    Video,
    read_known_keyframes,
    read_video_list,
    write_known_keyframes,
)

__all__ = [
    "Video",
    "VideoError",
    "VideoKeyframes",
    "list_keyframes",
    "read_keyframes",
    "read_known_keyframes",
    "read_video_list",
    "write_known_keyframes",
]
