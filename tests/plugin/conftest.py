"""A team's repository, in which pytest and pipecert run as they would for the team."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

CORRECT = Path(__file__).parents[1] / "correct"

_SETTINGS = ("CI", "PYTEST_", "PYTHONPATH")

# Tests rewrite a module within a second, which cached bytecode would miss. Hydra's plugin is slow.
_QUICK_AND_CLEAN = {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-p no:hydra_pytest"}


@dataclass
class Outcome:
    code: int
    text: str
    report: dict | None

    @property
    def verdict(self):
        return self.report and self.report["verdict"]

    def ids(self, outcome):
        return [check["id"] for check in self.report["checks"] if check["outcome"] == outcome]


@dataclass
class Team:
    root: Path
    python: str = sys.executable

    # A correct `repeat_factors`: the hook with the cheapest suite.
    RIGHT = (CORRECT / "weights" / "matrix_of_probabilities.py").read_text(encoding="utf-8")
    WRONG = RIGHT.replace("* weight for", "for")
    FILTER = (CORRECT / "filter" / "sorted_in_a_new_file.py").read_text(encoding="utf-8")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def hook(self, body):
        """Make `pipe` a pipeline whose one hook has this body."""
        body = textwrap.indent(textwrap.dedent(body), "    ")
        self.write("pipe.py", f"def repeat_factors(datasets, threshold):\n{body}\n")

    def run(self, *command, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_SETTINGS)}
        report = self.root / "report.json"
        done = subprocess.run(
            command,
            cwd=self.root,
            env={**inherited, **_QUICK_AND_CLEAN, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(done.stdout)
        content = json.loads(report.read_bytes()) if report.exists() else None
        return Outcome(done.returncode, done.stdout, content)

    def pytest(self, *arguments, **variables):
        return self.run(str(Path(self.python).with_name("pytest")), *arguments, **variables)

    def certify(self, *arguments, pipeline="pipe", **variables):
        usual = (
            f"--pipeline={pipeline}",
            "--pipecert-json=report.json",
            "--pipecert-profile=quick",
        )
        return self.pytest(*usual, *arguments, **variables)

    def pipecert(self, *arguments):
        return self.run(str(Path(self.python).with_name("pipecert")), *arguments)


@pytest.fixture
def team(tmp_path):
    """An empty repository but for `pipe.py`, a correct pipeline."""
    (tmp_path / "repo" / ".git").mkdir(parents=True)
    team = Team(tmp_path / "repo")
    team.write("pipe.py", team.RIGHT)
    return team
