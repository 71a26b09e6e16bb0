"""Irregular shapes on a grid, one to a unit cell. No two look alike, even turned or mirrored."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_CORNERS = 8
_SAMPLES = 40  # Of the distance table, along one side of a cell.
_STEPS = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
_CELL = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_HARMONICS = 6
_ANGLES = np.linspace(0, 2 * math.pi, 120, endpoint=False)
_TURNS = np.exp(1j * np.arange(1, _HARMONICS + 1)[:, None] * _ANGLES)
_WORST_MISFIT = 0.12
_MOST_POSES = 2


@dataclass(frozen=True)
class Silhouette:
    """A shape apart from its pose: `(points - centre) @ whitening` has unit covariance."""

    centre: Array
    whitening: Array
    harmonics: Array

    @classmethod
    def of(cls, points: Array) -> Silhouette:
        centre = points.mean(axis=0)
        offsets = points - centre
        variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
        whitening = axes / np.sqrt(np.maximum(variances, 1e-9)) @ axes.T
        z = offsets @ whitening @ np.array([1, 1j])
        radius = np.maximum(np.abs(z), 1e-9)
        powers = np.vander(z / radius, _HARMONICS + 1, increasing=True)[:, 1:]
        harmonics = radius**2 @ powers / (2 * len(points))
        return cls(centre, whitening, harmonics)


class Layout:
    """`corners[i]` outlines shape i, and each of them is in plain sight of `hubs[i]`.

    The seed -1 gives two plain boxes.
    """

    def __init__(self, columns: int, rows: int, seed: int) -> None:
        self.columns, self.rows = columns, rows
        rng = random.Random(seed)
        cells = [(column, row) for row in range(rows) for column in range(columns)]
        shapes = np.array([_shape(rng) + cell for cell in cells]) if seed >= 0 else _lopsided()
        self.hubs, self.corners = shapes[:, 0], shapes[:, 1:]
        self._insides = []
        self._table = np.empty((rows * _SAMPLES, columns * _SAMPLES, 3))
        for (column, row), corners in zip(cells, self.corners, strict=True):
            points = _CELL + np.array([column, row])
            distance, normal = _signed_distance(points, corners)
            # Each entry is the line of the nearest side, so the table is exact between samples.
            lines = np.column_stack([normal, distance - np.einsum("ij,ij->i", normal, points)])
            y, x = row * _SAMPLES, column * _SAMPLES
            self._table[y : y + _SAMPLES, x : x + _SAMPLES] = lines.reshape(_SAMPLES, _SAMPLES, 3)
            self._insides.append(points[distance < 0])

    @functools.cached_property
    def silhouettes(self) -> list[Silhouette]:
        return list(map(Silhouette.of, self._insides))

    def __len__(self) -> int:
        return len(self.corners)

    def nearest(self, points: Array) -> tuple[Array, Array, Array]:
        """Per point: its cell's shape, the distance to it (negative inside), and the normal."""
        x = np.clip(points[:, 0] * _SAMPLES, 0, self.columns * _SAMPLES - 1).astype(np.intp)
        y = np.clip(points[:, 1] * _SAMPLES, 0, self.rows * _SAMPLES - 1).astype(np.intp)
        lines = self._table[y, x]
        distance = lines[:, 0] * points[:, 0] + lines[:, 1] * points[:, 1] + lines[:, 2]
        return y // _SAMPLES * self.columns + x // _SAMPLES, distance, lines[:, :2]

    def measure(self, pose: Array, points: Array) -> tuple[Array, Array, Array]:
        """As `nearest` for points that `pose` brings here, in the units of those points."""
        owner, distance, normal = self.nearest(moved(pose, points))
        slope = normal @ pose[:, :2]
        length = np.maximum(np.hypot(slope[:, 0], slope[:, 1]), 1e-9)
        return owner, distance / length, normal / length[:, None]

    def holds(self, places: Array) -> Array:
        """Whether points lie clear of the edge, which against padding is an outline too."""
        x, y = places.T
        within: Array = (x > 0.05) & (y > 0.05) & (x < self.columns - 0.05) & (y < self.rows - 0.05)
        return within


def poses(layouts: Sequence[Layout], blob: Silhouette) -> Iterator[tuple[int, Array]]:
    """The likeliest layouts, each with an affine map from a blob's coordinates, best first."""
    shapes = [(place, s) for place, layout in enumerate(layouts) for s in layout.silhouettes]
    seen = np.stack([blob.harmonics, blob.harmonics.conj()])
    known = np.array([shape.harmonics for _, shape in shapes])[:, None]
    agreement = ((known.conj() * seen).reshape(-1, _HARMONICS) @ _TURNS).real
    misfits = (np.abs(known) ** 2 + np.abs(seen) ** 2).sum(axis=-1).ravel() - 2 * agreement.max(1)
    for flat in np.argsort(misfits)[: _MOST_POSES * min(2, len(layouts))]:
        if misfits[flat] > _WORST_MISFIT**2:
            return
        (place, shape), sign = shapes[flat // 2], -1 if flat % 2 else 1
        angle = _ANGLES[agreement[flat].argmax()]
        cos, sin = math.cos(angle), math.sin(angle)
        turn = np.array([[cos, -sin * sign], [sin, cos * sign]])
        linear = np.linalg.inv(shape.whitening) @ turn @ blob.whitening
        yield place, np.column_stack([linear, shape.centre - linear @ blob.centre])


@functools.lru_cache(maxsize=256)
def layout_of(columns: int, rows: int, seed: int) -> Layout:
    return Layout(columns, rows, seed)


def moved(affine: Array, points: Array) -> Array:
    """`points` of shape (…, 2) under a 2x3 affine map."""
    result: Array = points @ affine[:, :2].T + affine[:, 2]
    return result


def inverted(affine: Array) -> Array:
    linear = np.linalg.inv(affine[:, :2])
    return np.column_stack([linear, -linear @ affine[:, 2]])


def extent(points: Array) -> Array:
    """The XYXY box around points of shape (…, n, 2)."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def corners_of_rotated(boxes: Array) -> Array:
    """Four for each row of centre, width, height and counter-clockwise degrees."""
    x, y, width, height, degrees = boxes.T[..., None]
    along, down = width * [-0.5, 0.5, 0.5, -0.5], height * [-0.5, -0.5, 0.5, 0.5]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([x + along * cos + down * sin, y - along * sin + down * cos], axis=-1)


def _shape(rng: random.Random) -> Array:
    """A hub, then the corners around it. Only `random()` is the same in every Python."""
    dents = {int(rng.random() * _CORNERS)}
    dents.add((min(dents) + 2 + int(rng.random() * 2)) % _CORNERS)
    points = [(0.0, 0.0)]
    for corner in range(_CORNERS):
        angle = 2 * math.pi * (corner + 0.6 * rng.random()) / _CORNERS
        radius = 0.3 + 0.25 * rng.random() if corner in dents else 0.7 + 0.3 * rng.random()
        points.append((radius * math.cos(angle), radius * math.sin(angle)))
    shape = np.array(points)
    size = np.array([0.58 + 0.22 * rng.random() for _ in "xy"])
    start = 0.09 + (0.82 - size) * [rng.random() for _ in "xy"]
    fitted: Array = start + size * (shape - shape.min(axis=0)) / np.ptp(shape, axis=0)
    return fitted


def _lopsided() -> Array:
    """A large box on the left and a small one on the right, so that a flip is plain to see."""
    ring = [(0, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
    halves, centres = np.array([[0.44, 0.42], [0.11, 0.07]]), np.array([[0.5, 0.5], [1.52, 0.28]])
    boxes: Array = centres[:, None] + halves[:, None] * np.array(ring)
    return boxes


def _signed_distance(points: Array, corners: Array) -> tuple[Array, Array]:
    # A row for each side and a column for each point: numpy is slow along a short last axis.
    side_x, side_y = (np.roll(corners, -1, axis=0) - corners).T[..., None]
    x, y = (points[:, axis] - corners[:, axis, None] for axis in range(2))
    along = ((x * side_x + y * side_y) / (side_x**2 + side_y**2)).clip(0, 1)
    gap_x, gap_y = x - along * side_x, y - along * side_y
    nearest = (gap_x**2 + gap_y**2).argmin(axis=0), np.arange(len(points))
    gap = np.column_stack([gap_x[nearest], gap_y[nearest]])
    distance = np.maximum(np.hypot(gap[:, 0], gap[:, 1]), 1e-12)
    crossings = ((y < 0) != (y < side_y)) & (x < y * side_x / side_y)
    signed = np.where(np.logical_xor.reduce(crossings), -distance, distance)
    return signed, gap / signed[:, None]
