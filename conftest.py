"""The shared set-up of the project's own tests."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["pytester"]

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests fork, and run side by side.

# A shell's background job ignores SIGINT, and so would the subprocesses that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "project",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("project")


@pytest.fixture(scope="session")
def shared_coco():
    """The folder of real COCO files, which are other people's and so lie outside the project."""
    folder = Path(__file__).resolve().parent.parent / "shared" / "coco"
    if not folder.is_dir():
        pytest.skip("the real COCO files are not in ../shared/coco")
    return folder
