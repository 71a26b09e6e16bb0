"""Hypothesis strategies for what real COCO files hold.

Each is built once and draws one integer per record, which is several times faster than nested
strategies and shrinks far better.
"""

from __future__ import annotations

from functools import cache

from hypothesis import strategies as st

from pipecert.harness.coco import building
from pipecert.harness.coco.building import Coco

_MOST_DATASETS = 4

# One class in this many has no annotation of its own.
_UNANNOTATED_ODDS = 5

_Plan = tuple[list[int], int, list[int], int]

_PLANS: st.SearchStrategy[_Plan] = st.tuples(
    st.lists(
        st.integers(0, len(building.NAME_DRAWS) * _UNANNOTATED_ODDS - 1),
        min_size=1,
        max_size=building.MOST_CLASSES,
    ),
    st.sampled_from([1, 2, 3, 4, building.MOST_IMAGES, 2, 3, 0]),
    st.lists(st.integers(0, building.ANNOTATION_CODES - 1), max_size=6),
    st.integers(0, building.STYLES - 1),
)


def datasets_from(plans: list[_Plan], repeated_names: bool) -> list[Coco]:
    """Build the planned datasets, with at least one image among them."""
    datasets = []
    no_images = not any(images for _, images, _, _ in plans)
    for position, (classes, images, codes, style) in enumerate(plans):
        drawn = [building.digits(c, len(building.NAME_DRAWS), _UNANNOTATED_ODDS) for c in classes]
        names = [building.NAME_DRAWS[name] for name, _ in drawn]
        if not repeated_names:
            names = list(dict.fromkeys(names))
        bare = [i for i, (_, odds) in enumerate(drawn) if odds == _UNANNOTATED_ODDS - 1]
        datasets.append(
            building.build_dataset(
                names,
                images or int(no_images),
                codes,
                style=style,
                position=position,
                unannotated=bare,
            )
        )
    return datasets


@cache
def coco_dataset_lists(
    *, min_size: int = 1, max_size: int = _MOST_DATASETS, repeated_names: bool = True
) -> st.SearchStrategy[list[Coco]]:
    """Lists of parsed COCO files whose ids, class names and file names clash.

    Some may have no image, but never all. No two images have the same size.
    """
    plans = st.lists(_PLANS, min_size=min_size, max_size=max_size)
    return plans.map(lambda drawn: datasets_from(drawn, repeated_names))


@cache
def coco_datasets(*, repeated_names: bool = True) -> st.SearchStrategy[Coco]:
    """Parsed COCO files with at least one image.

    Ids start at 0 or 1, have gaps, are unsorted or huge. Boxes may be fractional or shared,
    crowds have RLE masks, and some images and classes have no annotation.
    """
    return _PLANS.map(lambda plan: datasets_from([plan], repeated_names)[0])


@cache
def class_names() -> st.SearchStrategy[str]:
    """The names that the datasets use: some not ASCII, some inside others."""
    return st.sampled_from(building.NAME_DRAWS)


@cache
def keep_lists() -> st.SearchStrategy[list[str]]:
    """Lists of distinct class names, which a dataset may or may not have."""
    return st.lists(class_names(), min_size=1, max_size=5).map(lambda n: list(dict.fromkeys(n)))
