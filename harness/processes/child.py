"""One supervised subprocess with a deadline, so that no hang, exit or crash can fake a verdict."""

from __future__ import annotations

import ctypes
import faulthandler
import multiprocessing
import os
import pickle
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, Self, TypeVar

from pipecert.harness.checks.heartbeat import Heartbeat
from pipecert.harness.checks.violations import Inconclusive, NotApplicable, Violation
from pipecert.harness.contract.errors import UsageError, as_usage_error, clipped, is_machine_fault
from pipecert.harness.contract.tracebacks import format_frames, is_ours
from pipecert.harness.processes.trees import (
    STOP_SIGNALS,
    Janitor,
    clear_away,
    describe_exit,
    kill_tree,
    note_forks,
)

POLL_SECONDS = 0.1
_LAST_WORDS_SECONDS = 5.0
_PR_SET_PDEATHSIG = 1
_BEAT_FILE, _STACK_FILE = "beat", "stack"

P = ParamSpec("P")
T = TypeVar("T")
StateT = TypeVar("StateT")

# Only the outermost child leads a process group. Those within it are killed with that group.
_is_outermost = True


@dataclass
class ChildLost(Exception):
    """The child hung and was killed, or died. `activity` is the hook that was running."""

    hung: bool
    activity: str
    limit: float
    ending: str
    stack: str

    def message(self, who: str = "") -> str:
        culprit = self.activity or "the check"
        if not self.hung:
            return f"{who or 'the process'} {self.ending} while {culprit} was running"
        subject = f"{who} hung in {culprit}" if who else f"{culprit} hung"
        return f"{subject}, and was stopped after {self.limit:g} s"

    @property
    def cause(self) -> str:
        if self.hung:
            return (
                "a loop that never ends on this input, or a wait for another process. "
                "If the hook is only slow, raise --pipecert-timeout."
            )
        return "the code ends the process, crashes in native code or runs out of memory."


class Child(Generic[StateT]):
    """Runs functions on the state that `setup(heartbeat, folder)` builds in a subprocess.

    The first call starts it, and the next call replaces a lost one. It is a fork of this process,
    or if `fresh` a new interpreter, for which `setup` is pickled. Its folder lies in `home`,
    which is deleted if the top process is killed.
    """

    pipe: Connection

    def __init__(
        self,
        setup: Callable[[Heartbeat, Path], StateT],
        seconds: float,
        *,
        fresh: bool = False,
        home: Path | None = None,
    ) -> None:
        self.seconds = seconds
        self._setup, self._home = setup, home
        self._fresh = fresh or sys.platform != "linux"
        self._process: BaseProcess | None = None
        self._janitor: Janitor | None = None
        self._environment: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def call(
        self, function: Callable[Concatenate[StateT, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `function(state, ...)` as computed in the child, or raise what it raised."""
        self.send(function, *args, **kwargs)
        result: T = self.receive()
        return result

    def send(
        self, function: Callable[Concatenate[StateT, P], object], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Begin a call, whose result `receive` waits for."""
        if self._process is None:
            self._start()
        # Changes to the environment, as by a fixture, follow. The pipeline's own ones stay.
        before, self._environment = self._environment, dict(os.environ)
        changes = {name: os.environ.get(name) for name, _ in before.items() ^ os.environ.items()}
        self.heartbeat.own_work()
        with suppress(ConnectionError):
            self.pipe.send_bytes(pickle.dumps((function, args, kwargs, changes)))

    @property
    def is_ready(self) -> bool:
        """Whether `receive` has no more to wait for: the child answered, died or is overdue."""
        assert self._process is not None
        # The child's own children keep the pipe open, so its end is no sure sign of death.
        return self.pipe.poll() or not self._process.is_alive() or self.heartbeat.is_overdue

    def receive(self) -> Any:
        try:
            while not self.is_ready:
                self.pipe.poll(POLL_SECONDS)
            succeeded, value = self._reply()
        except BaseException:
            self.close()
            raise
        if not succeeded:
            raise value
        return value

    def stack(self) -> str:
        """The team's frames in what a running child is doing, or in what a dead one did last."""
        assert self._process is not None and self._process.pid is not None
        path = self.folder / _STACK_FILE
        if self._process.is_alive() and not path.stat().st_size:
            os.kill(self._process.pid, signal.SIGUSR2)  # Has faulthandler write the stack.
            self._wait_until(lambda: __file__ in os.fsdecode(path.read_bytes()))
        found = re.findall(r'File "(.*)", line (\d+) in (.*)', os.fsdecode(path.read_bytes()))
        frames = (traceback.FrameSummary(file, int(line), name) for file, line, name in found)
        return format_frames([*takewhile(lambda frame: not is_ours(frame.filename), frames)][::-1])

    def loss(self) -> ChildLost:
        """What became of a child that did not answer. If it still runs, it hangs."""
        assert self._process is not None
        beat, code = self.heartbeat, self._process.exitcode
        return ChildLost(code is None, beat.activity, beat.limit, describe_exit(code), self.stack())

    def close(self) -> None:
        """Kill the child and every process that it started, and delete its folder."""
        process, self._process = self._process, None
        if process is not None and process.pid is not None:
            kill_tree(process.pid)
            process.join()
            self.pipe.close()
            clear_away(self.folder)
            if self._janitor is not None:
                self._janitor.dismiss()

    def _start(self) -> None:
        # A short name: sockets are created below it, and their paths are limited to 108 bytes.
        self.folder = Path(tempfile.mkdtemp(prefix="pipecert", dir=self._home))
        (self.folder / _STACK_FILE).touch()
        self.heartbeat = Heartbeat(self.seconds, self.folder / _BEAT_FILE)
        self._environment = dict(os.environ)
        self.pipe, theirs = multiprocessing.Pipe()
        with _stops_held() as held, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Forking beside xdist's threads.
            # Not a daemon, which could start no DataLoader workers.
            forking = multiprocessing.get_context("fork")
            process = forking.Process(target=self._begin, args=[theirs, held])
            process.start()
            self._process = process
            theirs.close()
            if _is_outermost and process.pid is not None:
                self._janitor = Janitor(process.pid, [self.folder, self._home or self.folder])
        if self._fresh:
            self.pipe.send((self._setup, self.seconds, self.folder))

    def _begin(self, pipe: Connection, held: set[signal.Signals]) -> NoReturn:
        self.pipe.close()
        _when_the_parent_dies(signal.SIGKILL)
        if _is_outermost:
            os.setsid()
            for number in held & signal.sigpending():
                signal.sigwait([number])  # It was for the parent's group. The parent acts on it.
            note_forks(self.folder)
            pipe.poll(None)  # By now there is a janitor, who needs this process to find the others.
            _when_the_parent_dies(signal.SIGSTOP)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, held)
        if not self._fresh:
            _serve(pipe, self._setup, self.seconds, self.folder)
        # multiprocessing's "spawn" would run the main script again, and pass on its start method.
        os.set_inheritable(pipe.fileno(), True)
        code = f"import {__name__} as c; p = c.Connection({pipe.fileno()}); c._serve(p, *p.recv())"
        # A hash seed that is pinned for the tests is seldom pinned for training too.
        changes = {"PYTHONHASHSEED": "random", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        os.execve(sys.executable, [sys.executable, "-c", code], os.environ | changes)

    def _reply(self) -> tuple[bool, Any]:
        if self.pipe.poll():
            with suppress(EOFError, ConnectionError):
                reply: tuple[bool, Any] = pickle.loads(self.pipe.recv_bytes())
                return reply
            self._wait_until(lambda: False)  # It has closed the pipe, and is on its way out.
        raise self.loss()

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        give_up_at = time.monotonic() + _LAST_WORDS_SECONDS
        while self._process and self._process.is_alive() and time.monotonic() < give_up_at:
            if is_done():
                return
            time.sleep(0.002)


@contextmanager
def _stops_held() -> Iterator[set[signal.Signals]]:
    """Put off Ctrl-C and the like, which would kill a child that has not left our group yet."""
    held = STOP_SIGNALS.difference(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, held)
        yield held
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, held)


def _when_the_parent_dies(number: signal.Signals) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def _serve(
    pipe: Connection, setup: Callable[[Heartbeat, Path], object], seconds: float, folder: Path
) -> NoReturn:
    global _is_outermost
    _is_outermost, me, state = False, os.getpid(), None
    stack = os.open(folder / _STACK_FILE, os.O_WRONLY)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGUSR2, stack, all_threads=False)
    with suppress(EOFError):
        while message := pipe.recv_bytes():
            try:
                if state is None:
                    state = setup(Heartbeat(seconds, folder / _BEAT_FILE), folder)
                function, args, kwargs, changes = pickle.loads(message)
                set_environment(changes)
                # Plain pickle: multiprocessing's would pass tensors as handles to this process.
                reply = pickle.dumps((True, function(state, *args, **kwargs)))
            except (UsageError, Violation, Inconclusive, NotApplicable) as error:
                reply = pickle.dumps((False, error))
            except BaseException as error:
                bug = RuntimeError(clipped(traceback.format_exc()))
                reply = pickle.dumps(
                    (False, as_usage_error(error) if is_machine_fault(error) else bug)
                )
            if os.getpid() != me:
                break  # A process forked by a hook ran on into our code.
            pipe.send_bytes(reply)
    os._exit(0)  # A training stack can take a second to shut down.


def set_environment(values: Mapping[str, str | None]) -> None:
    """Set these variables, and unset those whose value is None."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
