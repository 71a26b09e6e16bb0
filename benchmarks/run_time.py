"""How long a run takes, as a multiple of importing detectron2: python -m benchmarks.run_time"""

import statistics
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.measuring import measure, print_table

_PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
_REFERENCE = [*_PYTEST, "--pipeline=pipecert.reference_impl"]
_CORE_SUITES = "merge,filter,weights,sampler,upsampling,detectron2,qat"
_SMALL_HOOKS = ("check_upsampling", "make_eval_sampler")


def median_wall(command: list[str], repeats: int) -> float:
    return statistics.median(measure(command).wall for _ in range(repeats))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        unit = median_wall([sys.executable, "-c", "import detectron2.modeling"], 5)
        seconds = {"`import detectron2.modeling`": unit}
        for hook in _SMALL_HOOKS:
            Path(f"only_{hook}.py").write_text(f"from pipecert.reference_impl import {hook}\n")
            seconds[f"Only `{hook}`"] = median_wall([*_PYTEST, f"--pipeline=only_{hook}"], 5)
        for title, flags in {
            f"The reference: {_CORE_SUITES.replace(',', ', ')}": [
                f"--pipecert-suites={_CORE_SUITES}"
            ],
            "The reference: all suites": [],
            "The same with `-n 2`": ["-n", "2"],
        }.items():
            seconds[title] = median_wall([*_REFERENCE, *flags], 1)
    rows = [(title, f"{wall:.1f}", f"{wall / unit:.2f}") for title, wall in seconds.items()]
    print_table(["Run", "Seconds", "Imports"], rows)


if __name__ == "__main__":
    main()
