"""Pair up two lists where an item may fit several of the other's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def most_pairs(
    guests: Sequence[A], seats: Sequence[B], fits: Callable[[A, B], bool]
) -> dict[int, int]:
    """The largest pairing, from a seat's index to a guest's. Earlier guests are served first."""
    owners: dict[int, int] = {}

    def seat(guest: int, tried: set[int]) -> bool:
        free = (index for index in range(len(seats)) if index not in owners)
        for index in (*free, *owners):
            if index not in tried and fits(guests[guest], seats[index]):
                tried.add(index)
                if index not in owners or seat(owners[index], tried):
                    owners[index] = guest
                    return True
        return False

    for guest in range(len(guests)):
        seat(guest, set())
    return owners
