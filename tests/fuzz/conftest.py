"""A team's folder in which `pipecert fuzz` runs as a command, and may leave nothing behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

_TRIVIAL = Path(__file__).parents[2] / "benchmarks" / "fuzzing" / "trivial.py"
_PATIENCE = 90


@dataclass
class Outcome:
    code: int
    text: str


@dataclass
class Team:
    root: Path
    temporary: Path

    @property
    def corpus(self):
        return self.root / ".pipecert" / "corpus" / "pipe"

    @property
    def saved(self):
        return sorted((self.root / ".pipecert").glob("*.json"))

    @property
    def cases(self):
        return [json.loads(path.read_bytes())["case"] for path in self.saved]

    def write(self, name, text):
        (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def pipeline(self, text):
        """Make this `pipe`. It can call `right`, a correct pipeline."""
        self.write("pipe.py", "import json, os, time\nimport right\n" + textwrap.dedent(text))

    def weights(self, lines="pass"):
        """A correct `repeat_factors`, but for these lines. `ids` holds the input's class ids."""
        self.pipeline(
            "def repeat_factors(datasets, threshold, dataset_weights):\n"
            "    ids = [c['id'] for coco in datasets for c in coco['categories']]\n"
            f"{textwrap.indent(textwrap.dedent(lines), '    ')}\n"
            "    return right.repeat_factors(datasets, threshold, dataset_weights)\n"
        )

    def start(self, *arguments, entry=("-m", "pipecert")):
        inherited = {key: value for key, value in os.environ.items() if key != "CI"}
        # Tests rewrite a module within a second, which cached bytecode would miss.
        own = {"TMPDIR": str(self.temporary), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen(
            [sys.executable, *entry, *arguments],
            cwd=self.root,
            env=inherited | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def finish(self, process):
        try:
            text = process.communicate(timeout=_PATIENCE)[0]
        finally:
            process.kill()
        print(text)
        self.wait_until(lambda: not self.processes())
        if process.returncode == -signal.SIGKILL:
            shutil.rmtree(self.temporary)
            self.temporary.mkdir()
        assert not list(self.temporary.iterdir())
        return Outcome(process.returncode, text)

    def pipecert(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def fuzz(self, *arguments, **options):
        return self.pipecert("fuzz", "pipe", "--jobs=1", *arguments, **options)

    def processes(self):
        """Those that run in the team's folder."""
        return [link for link in Path("/proc").glob("[0-9]*/cwd") if _target(link) == self.root]

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


def _target(link):
    try:
        return link.readlink()
    except OSError:
        return None


@pytest.fixture
def team(tmp_path):
    pytest.importorskip("atheris")
    team = Team(tmp_path.resolve() / "repo", tmp_path / "tmp")
    (team.root / ".git").mkdir(parents=True)
    team.temporary.mkdir()
    team.write("right.py", _TRIVIAL.read_text(encoding="utf-8"))
    return team
