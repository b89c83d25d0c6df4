"""The few words that go beside a score, wherever it is shown, if it is unlike the others."""

from collections.abc import Collection, Iterable

PLAYS = {True: "greedy", False: "sampled", None: "play unknown"}  # by `is_greedy`
_NAMED = 5  # in one sentence


def lost_mark(n_lost: int, n_seeds: int) -> str:
    return f"{n_lost:,} of {n_seeds:,} seed{'s' * (n_seeds > 1)} lost" if n_lost else ""


def name_plays(plays: Collection[bool | None]) -> str:
    return " and ".join(word for play, word in PLAYS.items() if play in plays)


def play_mark(own: Collection[bool | None], everyones: Collection[bool | None]) -> str:
    """Nothing if all play alike."""
    return name_plays(own) if len(set(everyones)) > 1 else ""


def describe_play(everyones: Collection[bool | None]) -> list[str]:
    """A sentence, unless nothing is known."""
    plays = set(everyones)
    if len(plays) > 1:
        return ["Greedy play takes the best actions, and sampled play draws them."]
    return [f"All play is {PLAYS[play]}." for play in plays if play is not None]


def marked(name: str, marks: Iterable[str]) -> str:
    words = ", ".join(filter(None, marks))
    return f"{name} ({words})" if words else name


def best_of_mark(n_settings: int) -> str:
    return f"best of {n_settings:,}" if n_settings > 1 else ""


def exceeds(steps: int, per_update: int, other_steps: int) -> bool:
    """Rounding up to whole updates is no difference."""
    return steps > other_steps and steps - per_update >= other_steps


def some(names: Iterable[str]) -> str:
    listed = list(names)
    rest = f" and {len(listed) - _NAMED} more" if len(listed) > _NAMED else ""
    return ", ".join(listed[:_NAMED]) + rest
