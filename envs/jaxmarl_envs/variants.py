"""What a run may ask of a game after any factory has made it. Workers import this, without JAX.

Both are inherited, so that a wrapper which forwards every member is never unwrapped by them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class HasEngines:
    engines: tuple[str, ...]  # a new run takes the first
    former_engine: str | None = None  # of the runs from before it had a choice

    def on_engine(self, engine: str) -> Any:
        return self


class EngineRequest(NamedTuple):
    """How a run reaches a game that a factory makes, and may then change or wrap."""

    engine: str | None
    games: list[HasEngines]  # that have heard it


ENGINE_REQUEST: ContextVar[EngineRequest | None] = ContextVar("engine_request", default=None)


@contextmanager
def requesting(engine: str | None) -> Iterator[EngineRequest]:
    token = ENGINE_REQUEST.set(request := EngineRequest(engine, []))
    try:
        yield request
    finally:
        ENGINE_REQUEST.reset(token)


class TakesOpponent(HasEngines, ABC):
    """Of two players, each of whom sees it in a way of its own. Matches use the engine "device"."""

    n_agents: int
    view: Any  # what its agents see, and so what they need as another game's opponent

    @property
    @abstractmethod
    def has_opponent(self) -> bool: ...

    @abstractmethod
    def facing(self, opponent: Any = None) -> Any:
        """The same game against `opponent`. Without one, against its own or else the default."""
