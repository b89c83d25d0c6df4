"""Warnings that are given once, however many games, workers and pools meet their cause."""

import logging
from functools import cache

logger = logging.getLogger(__name__)

_held: list[str] | None = None  # in a worker, until its next reply


@cache
def say_once(message: str) -> None:
    if _held is None:
        logger.warning("%s", message)
    else:
        _held.append(message)


def hold_notes() -> list[str]:
    """From here on they go into this list, for a worker to pass on to its pool."""
    global _held
    _held = []
    return _held
