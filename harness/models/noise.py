"""Keep the libraries' notices out of the output that a failure shows."""

from __future__ import annotations

import contextlib
import io
import logging
from collections.abc import Iterator

# iopath logs a traceback about its telemetry, and torchao one line per extension that it skips.
_CHATTY = ("detectron2", "fvcore", "iopath", "torchao")


def silence_libraries() -> None:
    """Mute the libraries' loggers for the rest of this process."""
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.CRITICAL)


@contextlib.contextmanager
def no_printing() -> Iterator[None]:
    """Drop what pycocotools prints."""
    with contextlib.redirect_stdout(io.StringIO()):
        yield
