"""Copy parsed JSON."""

from __future__ import annotations

import copy
from typing import Any


def copied(value: Any) -> Any:
    """Like `deepcopy`, but several times faster on JSON, and no two parts stay one object."""
    if type(value) is list:
        return [item if type(item) in (int, float) else copied(item) for item in value]
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    return value if type(value) in (int, float, str) else copy.deepcopy(value)
