"""A watched run as the rules see it: its loaders, each with its role."""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pipecert.harness.watch import events, sampling
from pipecert.harness.watch.loaders import Loader, Role, loaders_of
from pipecert.harness.watch.orders import Order
from pipecert.harness.watch.overlap import Overlap, overlap
from pipecert.harness.watch.processes import Pass, Process
from pipecert.harness.watch.reading import Launch, read_folder
from pipecert.harness.watch.recorder import layout

# With a trainer that reads ahead, a look at one batch takes two.
GLANCE = 2


@dataclass
class WatchedRun:
    launches: list[Launch]
    _orders: dict[Loader, Order] = field(default_factory=dict)
    _overlaps: dict[Loader, Overlap] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, launch: Path | None = None) -> WatchedRun:
        return cls(read_folder(folder, launch))

    @property
    def command(self) -> str:
        return shlex.join(self.launches[0].manifest.command)

    @cached_property
    def processes(self) -> list[Process]:
        return [process for launch in self.launches for process in launch.processes]

    @property
    def is_shortened(self) -> bool:
        return any(launch.manifest.batches for launch in self.launches)

    @property
    def was_stopped(self) -> bool:
        """By `--epochs`."""
        return any(e.is_stopped for p in self.processes for e in p.all(events.ExitEvent))

    @property
    def has_succeeded(self) -> bool:
        return self.was_stopped or all(each.manifest.status == 0 for each in self.launches)

    @cached_property
    def _loaders(self) -> list[Loader]:
        return loaders_of(self.processes)

    @cached_property
    def loaders(self) -> list[Loader]:
        for stage in {loader.stage for loader in self._loaders}:
            self._refine([loader for loader in self._loaders if loader.stage == stage])
        # A client of a federation reports its training accuracy, and only the server validates.
        extra = {each.site: each.why for each in self._loaders if each.role == "extra pass"}
        for each in self._loaders:
            if each.role == "validation" and each.site in extra and self._is_its_training(each):
                each.role, each.why = "extra pass", extra[each.site]
        return self._loaders

    def having(self, role: Role) -> list[Loader]:
        return [loader for loader in self.loaders if loader.role == role]

    def training_of(self, loader: Loader) -> list[Loader]:
        """Those that the same model was trained on."""
        return [t for t in self._loaders if t.role == "training" and t.stage == loader.stage]

    def trained_before(self, loader: Loader) -> list[Pass]:
        """To fit a model on all the data after it was validated is no leak."""
        last = max(each.time for each in loader.passes)
        return [p for t in self.training_of(loader) for p in t.passes if p.time < last]

    def order_of(self, loader: Loader) -> Order:
        if loader not in self._orders:
            self._orders[loader] = Order(loader, self.is_shortened)
        return self._orders[loader]

    def overlap_with_training(self, loader: Loader) -> Overlap:
        if loader not in self._overlaps:
            self._overlaps[loader] = overlap(loader, self.trained_before(loader))
        return self._overlaps[loader]

    @cached_property
    def gap(self) -> str:
        """Why this recording cannot be certified, whatever the rules say. Empty if it can."""
        if self.is_misleading:
            return self._fault or self._lacking_rank
        if any(launch.manifest.status is None for launch in self.launches):
            return "the recording was cut short, or the command is still running"
        if any(launch.manifest.ending == "signal" for launch in self.launches):
            return "the command was interrupted. To end it early, use --epochs"
        if not self.having("training"):
            return f"no training loader was seen: {self._why_no_training()}"
        return ""

    @property
    def is_misleading(self) -> bool:
        """What it lacks would look like a fault of the script."""
        return bool(self._fault or self._lacking_rank)

    @property
    def _fault(self) -> str:
        faults = [fault for launch in self.launches for fault in launch.faults]
        return (
            f"the recorder failed, and the command went on without it: {faults[0]}"
            if faults
            else ""
        )

    @cached_property
    def _lacking_rank(self) -> str:
        seen = {place for launch in self.launches for place in launch.ranks}
        for world in sorted({world for _, world in seen}):
            if lacking := [rank for rank in range(world) if (rank, world) not in seen]:
                more = f" and {len(lacking) - 1} more" * (len(lacking) > 1)
                return (
                    f"the recording lacks rank {lacking[0]}{more} of {world}. On several machines, "
                    "let each --save into one folder, and judge that with --from"
                )
        return ""

    def _why_no_training(self) -> str:
        if not self.has_succeeded:
            return "the command failed first"
        if self.loaders:
            return "; ".join(f"{each.site}: {each.why}" for each in self.loaders[:4])
        return (
            "no torch DataLoader delivered a batch. The recorder comes in through PYTHONPATH, "
            "which `python -I`, a container, or a script that replaces it would shut out"
        )

    def _refine(self, loaders: list[Loader]) -> None:
        """Not every pass without gradients is a validation."""
        scored = [loader for loader in loaders if loader.role == "validation"]
        steps = [p.time for loader in loaders if loader.role == "training" for p in loader.passes]
        for loader in scored:
            if _is_calibration(loader, loaders):
                loader.role, loader.why = "calibration", "observers took their ranges from it"
            elif _is_pseudo_labelled(loader):
                loader.role, loader.why = "not judged", f"{loader.why}, within training steps"
            elif steps and max(each.time for each in loader.passes) < min(steps):
                loader.role, loader.why = "not judged", f"{loader.why}, but only before training"
        scored = [loader for loader in scored if loader.role == "validation" and steps]
        others = [loader for loader in scored if not self.is_training_set(loader)]
        for loader in scored:
            if loader in others:
                why = self._why_mixed(loader, others)
            else:
                why = self._why_repeated(loader, others)
            if why:
                loader.role, loader.why = "extra pass", why

    def _why_repeated(self, loader: Loader, others: list[Loader]) -> str:
        """What a pass over the training set is good for, if it is no validation."""
        if others and not _is_called_held_out(loader, others):
            why = "beside a true validation"
        elif all(len(each.rows) <= GLANCE and not each.end for each in loader.passes):
            why = "but only for a look at a batch"
        elif self._renews_statistics(loader):
            why = "to renew the statistics of batch norms or observers"
        elif all(any(tally.is_other_model for tally in p.tallies) for p in loader.passes):
            why = "for a model that is not trained, as FID does"
        else:
            return ""
        return f"it reads the training set, {why}"

    def _why_mixed(self, loader: Loader, others: list[Loader]) -> str:
        """Likewise for a pass over both trained and other samples."""
        clean = [each for each in others if not self.overlap_with_training(each).shared]
        if loader in clean or all(len(each.rounds) < len(loader.rounds) for each in clean):
            return ""
        earlier = [each for each in self.trained_before(loader) if each.time < loader.first.time]
        if earlier and earlier[-1].is_whole and not overlap(loader, earlier).shared:
            return "it is a pool that training takes new samples from, beside a true validation"
        found = overlap(self.training_of(loader)[-1], loader.passes)
        if found.shared >= 0.9 * found.size and not _is_called_held_out(loader, clean):
            return "it reads the training set and more, beside a true validation"
        return ""

    def _is_its_training(self, loader: Loader) -> bool:
        return any(loader.built is each.built for each in self.training_of(loader))

    def _renews_statistics(self, loader: Loader) -> bool:
        return any(
            each.changed("batch_norms") or each.changed("observers") for each in loader.passes
        )

    def is_training_set(self, loader: Loader) -> bool:
        training = self.training_of(loader)
        for other in training:
            has_list = any(part.indices for part in other.built.samplers)
            is_same_choice = not has_list or other.built.sampling == loader.built.sampling
            if (
                other.built.is_infinite
                and loader.built.is_infinite
                and other.built.holdings == loader.built.holdings
            ):
                return True
            is_indexed = not other.built.is_stream or other.built.number == loader.built.number
            if (
                other.built.fingerprint == loader.built.fingerprint
                and is_same_choice
                and is_indexed
            ):
                return True
        found = self.overlap_with_training(loader)
        if found.shared >= 0.9 * found.size:
            return True
        # Where training saw only a part of its set, so little overlap is to be expected.
        alike = [other for other in training if _lengths(other) & _lengths(loader)]
        seen = min((_share_seen(other, self.order_of(other).size) for other in alike), default=1.0)
        spread = 3 * math.sqrt(found.size * seen * (1 - seen))
        return seen < 1 and found.shared > max(0, seen * found.size - spread - 1)


def _is_called_held_out(loader: Loader, true: list[Loader]) -> bool:
    """A helper may give every loader one name."""
    return loader.built.held_out_name not in {"", *(each.built.held_out_name for each in true)}


def _lengths(loader: Loader) -> set[int | None]:
    """Of the datasets within it. Two loaders over one set have one of these in common."""
    return {loader.first.process.sources[number].length for number in loader.built.sources}


def _share_seen(loader: Loader, size: int | None) -> float:
    """At least so much of its dataset, if it draws at random. 0 if the size is unknown."""
    if not size:
        return float(all(each.is_whole for each in loader.passes))
    is_whole = any(all(each.is_whole for each in by_rank.values()) for by_rank in loader.rounds)
    most = max(sum(each.size for each in by_rank.values()) for by_rank in loader.rounds) / size
    if sampling.is_weighted(loader) or loader.built.is_infinite:
        return 0.5 * (1 - math.exp(-most))
    return 1.0 if is_whole and most >= 1 else min(most, 0.95)


def _is_pseudo_labelled(loader: Loader) -> bool:
    """Each pass is read whole before a teacher runs on it, and some lie inside a training step."""
    is_in_step = False
    for each in loader.passes:
        flags, backwards = each.process.batches["flags"], each.process.batches["backwards"]
        first, last = each.rows[0], each.rows[-1]
        if len(each.rows) <= GLANCE or (flags[each.rows[:-1]] & layout.FORWARD).any():
            return False
        follows_unused = first > 0 and not (backwards[first - 1] or flags[first - 1])
        is_in_step |= bool(backwards[last] or follows_unused)
    return is_in_step


def _is_calibration(loader: Loader, loaders: list[Loader]) -> bool:
    """It moves observers, and its ranges are not those that a training goes on with."""
    observing = [each.time for each in loader.passes if each.changed("observers")]
    if not observing:
        return False
    steps = [p for other in loaders if other.role == "training" for p in other.passes]
    if not steps or max(observing) < min(each.time for each in steps):
        return True
    start = next(each for each in loader.passes if each.changed("observers"))
    if any(p.process is start.process and p.rows[-1] > start.rows[0] for p in steps):
        return False
    later = [p for other in loaders for p in other.passes if p.time > max(observing)]
    was_trained_with_them = any(p.process.all(events.ObservedTrainingEvent) for p in steps)
    return not was_trained_with_them or any(not each.changed("observers") for each in later)
