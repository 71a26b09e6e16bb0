"""What a recording says beside its rows. `at` is the number of batches delivered before."""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec

MOST_RANKS = 65_536

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Rank = Annotated[int, msgspec.Meta(ge=0, lt=MOST_RANKS)]
Sum = Annotated[float, msgspec.Meta(gt=-1e250, lt=1e250)]
Measure = Annotated[float, msgspec.Meta(gt=-1e101, lt=1e101)]
Kinds = dict[str, Count]


class Manifest(msgspec.Struct):
    """One launch. `status` is None until it has ended, and `sizes` are then those of its files."""

    format: str
    version: int
    command: list[str]
    started: float
    batches: int | None = None
    epochs: int | None = None
    status: int | None = None
    ending: Literal["", "epochs", "stalled", "signal"] = ""
    sizes: dict[str, int] = {}


def _tag(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name.removesuffix("Event"))[1:]


class Event(msgspec.Struct, tag_field="event", tag=_tag):
    at: Count


class ProcessEvent(Event):
    pid: int
    started: float


class RankEvent(Event):
    rank: Rank
    world: Annotated[int, msgspec.Meta(ge=1, le=MOST_RANKS)]


class SourceEvent(Event):
    """A dataset object. If an array holds its samples, `stored` is that array's length.

    `distinct` counts its different rows, for a small stream. `labels` is its `class_to_idx`, by
    the hashes of the names.
    """

    number: Count
    kind: str
    length: Count | None
    fingerprint: int
    data_key: int
    stored: Count | None
    distinct: Count | None
    is_slice: bool
    labels: dict[int, int] = {}


class Sampler(msgspec.Struct):
    """A sampler, or an iterable dataset. `tables` are the lengths of the lists that it holds.

    `dataset_length` is of the dataset that one of torch's own samplers was built for.
    """

    kind: str
    length: Count | None
    is_sized: bool
    is_dataset: bool
    numbers: dict[str, Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]]
    tables: dict[str, Count]
    indices: int
    dataset_length: Count | None = None


class LoaderEvent(Event):
    number: Count
    site: str
    called_from: str
    sources: Annotated[list[Count], msgspec.Meta(min_length=1)]
    fingerprint: int
    holdings: int
    sampling: int
    is_stream: bool
    is_infinite: bool
    samplers: Annotated[list[Sampler], msgspec.Meta(min_length=1)]
    batch_size: Count | None
    workers: Count
    persistent: bool
    drop_last: bool
    random_transforms: list[str]
    seed: int
    trainer: str
    held_out_name: str = ""


class PassEvent(Event):
    """`length` is in batches. `stated_samples` is what a stream told the script of its length.

    `settings` changes when the script gives the datasets other numbers or transforms.
    """

    number: Count
    loader: Count
    length: Count | None
    stated_samples: Count | None
    skipped: Count
    worker_pids: list[int]
    settings: int = 0


class EndEvent(Event):
    number: Count
    how: Literal["exhausted", "cut"]


class Draws(msgspec.Struct):
    """By RNG, the hash of its state before each of a worker's first samples; 0 if it drew none."""

    starts: dict[str, list[int]]
    reseeded: list[str]


class Collated(msgspec.Struct):
    """A batch whose `collate_fn` drew random numbers."""

    members: int
    batch: int
    is_float: bool


class Inputs(msgspec.Struct):
    """`sums` are the count, sum, sum of squares, negative ones, least and greatest."""

    sums: tuple[Annotated[float, msgspec.Meta(ge=1, le=1e18)], Sum, Sum, Sum, Sum, Sum]
    shape: list[int]


class TallyEvent(Event):
    """More of a pass. `shards` are the first files that each worker opened, in their order.

    `looks` are of rank 0's first samples, as `recorder.contents.look` gives them.
    """

    number: Count
    labels: dict[int, Count]
    draws: dict[int, Draws]
    inputs: dict[str, Inputs] = {}
    collated: list[Collated] = []
    looks: list[Annotated[list[Measure], msgspec.Meta(min_length=2, max_length=4)]] = []
    shards: dict[int, list[int]] = {}
    listed_shards: Count = 0
    continuous: bool | None = None
    dropouts: Count = 0
    is_other_model: bool = False


class StatisticsEvent(Event):
    """The layers that changed while a pass ran without a backward pass."""

    number: Count
    present: list[str]
    batch_norms: Kinds
    observers: Kinds


class RestoredEvent(Event):
    number: Count


class LeftInEvalEvent(Event):
    site: str
    called_at: Count
    was_trained: bool
    was_switched_there: bool
    was_scored: bool
    is_whole: bool
    layers: Kinds


class EvalAgainEvent(Event):
    site: str


class OptimizerEvent(Event):
    """The first step of an optimizer, or the first since the script set its weights.

    Those that are `edited` within a pass are followed no further.
    """

    has_new_parameters: bool
    weights: Literal["new", "kept", "edited", "unseen"] = "unseen"


class DroppedEvent(Event):
    count: Count


class ObservedTrainingEvent(Event):
    """A backward pass ran while there were observers, as in QAT."""


class RangesEvent(Event):
    """The quantizers that run in training, by whether they still have their first ranges.

    Of those that do, `empty` ones quantize without a range, `stuck` ones have code to learn one,
    and `waiting` ones may start later.
    """

    learned: Kinds = {}
    empty: Kinds = {}
    stuck: Kinds = {}
    waiting: Kinds = {}


class LossyShuffleEvent(Event):
    """A shuffle of a tensor or a table by swaps, which repeats some rows and loses others."""

    site: str
    rows: Count


class TrimmedEvent(Event):
    """accelerate was asked how much it had padded, as by `gather_for_metrics`, which drops that."""


class JoinEvent(Event):
    pass


class ReplicasEvent(Event):
    """Under model parallelism, one rank of each replica."""

    ranks: list[Rank]


class ExitEvent(Event):
    is_stopped: bool


AnyEvent = (
    ProcessEvent
    | RankEvent
    | SourceEvent
    | LoaderEvent
    | PassEvent
    | EndEvent
    | TallyEvent
    | StatisticsEvent
    | RestoredEvent
    | LeftInEvalEvent
    | EvalAgainEvent
    | OptimizerEvent
    | DroppedEvent
    | ObservedTrainingEvent
    | RangesEvent
    | LossyShuffleEvent
    | TrimmedEvent
    | JoinEvent
    | ReplicasEvent
    | ExitEvent
)
