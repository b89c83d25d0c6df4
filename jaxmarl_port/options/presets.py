"""A table of presets is a sequence of rows. Each row that applies is laid over those before it.

    when(preset="fast", family="mpe").use(gamma=0.85)

A condition names an option or what the game declares, or is a function of the config. A value may
be such a function too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class Row:
    facts: Mapping[str, Any]  # each a value, a tuple of values, or `other_than` some
    tests: tuple[Callable[[Any], object], ...]
    values: dict[str, Any] = field(default_factory=dict)
    game_options: Mapping[str, Any] = field(default_factory=dict)

    def use(self, **values: Any) -> Self:
        """For the options that a run leaves out, and that its method has."""
        return replace(self, values={**self.values, **values})

    def give_the_game(self, **options: Any) -> Self:
        """Added to --env-options, unless they are there."""
        return replace(self, game_options=options)

    def applies_to(self, config: Any) -> bool:
        return all(
            config.preset_fact(name)
            in (wanted if isinstance(wanted, tuple | other_than) else (wanted,))
            for name, wanted in self.facts.items()
        ) and all(test(config) for test in self.tests)

    def __str__(self) -> str:
        words = [
            f"{name}={'|'.join(wanted) if isinstance(wanted, tuple) else wanted}"
            for name, wanted in self.facts.items()
        ]
        words += [test.__name__.lstrip("_") for test in self.tests]
        return f"the presets, for {', '.join(words) or 'every run'}"


Table = tuple[Row, ...]


def when(*tests: Callable[[Any], object], **facts: Any) -> Row:
    return Row(facts, tests)


class other_than:
    def __init__(self, *values: str) -> None:
        self._values = values

    def __contains__(self, value: object) -> bool:
        return value not in self._values

    def __str__(self) -> str:
        return f"not {'|'.join(self._values)}"
