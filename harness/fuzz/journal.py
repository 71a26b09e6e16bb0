"""The recipes that one process has tried, kept where they outlast its crash."""

from __future__ import annotations

from collections import deque
from pathlib import Path

from msgspec.structs import replace

from pipecert.harness.coco.filter_inputs import FILES
from pipecert.harness.fuzz import recipes
from pipecert.harness.fuzz.corpus import Suspect
from pipecert.harness.fuzz.recipes import Call, Recipe
from pipecert.harness.fuzz.symptoms import Symptom

_MOST_HISTORY = 2000


def read_journal(path: Path) -> list[Recipe]:
    """The last recipes in a file that has one on each line."""
    with path.open("rb") as file:
        return list(filter(None, map(recipes.decode, deque(file, _MOST_HISTORY))))


def suspect_of(symptom: Symptom, tried: list[Recipe]) -> Suspect:
    """The last recipe, after the calls of the same hook that came before it."""
    earlier: list[Call] = []
    for recipe in (each for each in tried[:-1] if each.suite == symptom.suite):
        if len(recipe.calls) > 1:
            earlier += [*recipe.calls, recipe.calls[0]]
        elif recipe.suite == "filter":
            for dataset in recipe.calls[0].datasets:
                own_path = len(FILES) + len(earlier)
                earlier.append(replace(recipe.calls[0], datasets=[dataset], file=own_path))
        else:
            earlier += recipe.calls
    return Suspect(symptom, tried[-1], earlier[-_MOST_HISTORY:])
