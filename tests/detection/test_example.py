"""examples/train_mixed.py trains on all three of its sources."""

import math
import re

from examples.train_mixed import main


def assert_trained(output, classes):
    assert f"classes: {classes}\n" in output
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert len(losses) == 8 and all(map(math.isfinite, losses))
    first, second = map(int, re.search(r"first (\d+), second (\d+), video 8", output).groups())
    assert first + second == 24


def test_on_painted_data(capsys):
    main(["--steps", "8"])
    assert_trained(capsys.readouterr().out, "fish, shark, diver")


def test_on_sharks(capsys, shared_coco):
    main(["--steps", "8", "--dataset", str(shared_coco / "sharks" / "train")])
    assert_trained(capsys.readouterr().out, "sharks, fish, primary, shark, diver")
