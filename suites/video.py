"""Frame selection."""

from __future__ import annotations

from hypothesis import strategies as st

from pipecert.harness.checks import Case, check
from pipecert.harness.errors import Violation
from pipecert.harness.run import Run


class FramesCase(Case):
    timestamps: list[int]
    k: int


_CASES = st.builds(
    FramesCase, st.lists(st.integers(0, 99), unique=True).map(sorted), st.integers(0, 9)
)


@check("the last k frames are the last k", hooks=["select_frames"], cases=lambda shape: _CASES)
def last_frames(run: Run, case: FramesCase) -> None:
    """Asking for no frames gives none."""
    chosen = run.call(
        "select_frames", timestamps=list(case.timestamps), strategy="last_k", k=case.k, seed=0
    )
    expected = case.timestamps[::-1][: case.k][::-1]
    if sorted(chosen) != expected:
        raise Violation(
            "other frames were chosen",
            expected=expected,
            actual=chosen,
            cause="a slice from -0 is the whole list.",
        )
