"""Trials: a candidate plugin is judged on this process's own work before it serves any."""

import atexit
import contextlib
import math
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from . import _core, _registry
from ._errors import (
    CancelledError,
    DeadlineError,
    InvalidArgumentError,
    NotFoundError,
    finding_a_file,
)

_MANUAL, _ISOLATE = 1, 2
_MOST = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class TrialPolicy:
    """What a candidate must show to be promoted. None stands for the default."""

    sample_rate: float | None = None  # the share of calls and runs that are sampled; 0.02
    samples: int | None = None  # that must agree; 16
    tolerance: float | None = None  # of an output's largest value; as `tenon check` allows
    speedup: float | None = None  # that is required; 0.95, so it may be 5% slower
    promote: bool = True  # or else one that has passed waits for `Trial.promote`
    isolate: bool = False  # it is promoted as by `isolate_plugin`
    timeout: float | None = None  # seconds after which a run has hung; 10
    sample_bytes: int | None = None  # the most that a sample's inputs may take; 64 MiB
    case_folder: str | os.PathLike[str] | None = None  # for a rejection's case; TMPDIR

    def __post_init__(self) -> None:
        for name in ("sample_rate", "samples", "tolerance", "speedup", "timeout", "sample_bytes"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InvalidArgumentError(f"a trial's {name} must be above 0, not {value!r}")


def pack_policy(policy: TrialPolicy) -> "_core._Policy":
    """As the C API takes it, with 0 for a default."""
    return (
        (0 if policy.promote else _MANUAL) | (_ISOLATE if policy.isolate else 0),
        policy.sample_rate or 0,
        policy.tolerance or 0,
        policy.speedup or 0,
        min(policy.samples or 0, _MOST),
        min(math.ceil(1000 * (policy.timeout or 0)), _MOST),
        min(policy.sample_bytes or 0, 2**63),
        os.fsencode(policy.case_folder or ""),
    )


@dataclass(frozen=True)
class TrialStatus:
    """How a trial stands."""

    # "waiting", "passed", "promoted", "wrong", "slower", "crashed", "hung" or "refused"
    verdict: str
    path: str
    plugin: str
    reason: str  # for the verdict; or what it is waiting for
    case: str  # the folder that reproduces a rejection
    agreed: int  # samples in which the candidate had a part, and was right
    unreached: int  # in which it had none
    left_out: int  # that cannot be judged
    dropped: int  # while the worker was behind
    speedup: float  # 0 until a sample is timed
    id: int


class Trial:
    """A trial, from `trial`. It lasts until `close`, or the end of a `with` block."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        policy: TrialPolicy,
        on_verdict: Callable[[TrialStatus], object] | None,
    ) -> None:
        with finding_a_file():
            self._id = _core.trial_start(os.fsencode(path), pack_policy(policy))
        self._process = os.getpid()
        self._on_verdict = on_verdict
        self._thread = threading.Thread(target=self._follow, name="tenon.trial", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def _report(self, status: TrialStatus) -> None:
        _registry.changed()
        if self._on_verdict is not None:
            self._on_verdict(status)

    def _follow(self) -> None:
        try:
            _core.trial_wait(self._id)
            status = self.status()
        except (CancelledError, NotFoundError):
            _registry.changed()  # it may have been promoted just as it was closed
        else:
            self._report(status)

    def status(self) -> TrialStatus:
        """How it stands now."""
        return TrialStatus(**_core.trial_list(self._id)[0])

    def wait(self, timeout: float | None = None) -> TrialStatus:
        """Waits for the verdict. Samples come only from what other threads run meanwhile."""
        self._thread.join(timeout)
        status = self.status()
        if status.verdict == "waiting":
            raise DeadlineError(f"the trial is waiting: {status.reason}")
        return status

    def promote(self) -> None:
        """Promotes a candidate that has passed."""
        promote_trial(self._id)
        self._report(self.status())

    def close(self) -> None:
        """Stops it if it is still going on, and forgets it. Its case stays."""
        atexit.unregister(self.close)
        if self._process != os.getpid():
            return
        with contextlib.suppress(NotFoundError):
            _core.trial_end(self._id)
        if self._thread is not threading.current_thread():
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def trial(
    path: str | os.PathLike[str],
    policy: TrialPolicy | None = None,
    on_verdict: Callable[[TrialStatus], object] | None = None,
) -> Trial:
    """Puts a plugin's file on trial, and returns at once.

    A worker process repeats some of this one's calls and model runs, with the candidate and
    without. It takes the place of the plugin of its name only if it is right, and fast enough.
    """
    return Trial(path, policy or TrialPolicy(), on_verdict)


def trials() -> list[TrialStatus]:
    """All trials, those of watched folders too."""
    return [TrialStatus(**row) for row in _core.trial_list(0)]


def promote_trial(trial_id: int) -> None:
    """Promotes the candidate of a trial that has passed, such as a watched folder's."""
    _core.trial_promote(trial_id)
    _registry.changed()
