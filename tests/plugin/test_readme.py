"""The README's first failure is a real one, and its fix works."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_failure_and_its_fix(team):
    command = re.search(r"^\./run pytest (--pipeline=(examples/\S+).*)", README, re.MULTILINE)
    arguments, example = command[1].split(), command[2]
    source = (ROOT / example).read_text(encoding="utf-8")
    team.write(example, source)
    run = team.pytest(*arguments)
    assert run.code == 1
    for line in re.search(r"```text\n(.*?)```", README, re.DOTALL)[1].splitlines():
        assert line.strip() in run.text

    wrong, right = re.search(r"```diff\n-(.*)\n\+(.*)\n", README).groups()
    team.write(example, source.replace(wrong, right))
    run = team.pytest(*arguments)
    assert run.code == 0
    assert "pipecert: certified." in run.text
