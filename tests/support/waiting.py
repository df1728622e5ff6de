"""Waiting for a condition, rather than for time to pass."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")

PATIENCE = 60.0  # seconds; only a failing test waits this long


def wait_until(condition: Callable[[], T], what: str = "", timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s in vain for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def stays(condition: Callable[[], object], seconds: float, what: str = "") -> None:
    """Fails if `condition` is false at any time in the next `seconds`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what or 'a condition'}"
        time.sleep(0.05)
