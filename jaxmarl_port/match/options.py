"""The options of `jaxmarl-port match`."""

from dataclasses import dataclass

from jaxmarl_port.api.options import PlayingOptions
from jaxmarl_port.options.keep import split_words
from jaxmarl_port.options.option import option

KINDS = ("cooperative", "competitive")


@dataclass(frozen=True, kw_only=True)
class MatchOptions(PlayingOptions):
    """Plays every pairing of the runs' seeds: cross-play, or wins with ratings."""

    episodes: int = option(256, "for each pairing and order of seats", minimum=2, maximum=10_000)
    checkpoint: str = option(
        "last",
        "whose weights play; several, such as 0,500,best, or all that --keep N has kept",
        reader=lambda given: ",".join(split_words(given)),
        metavar="best|last|all|UPDATE",
    )
    seed: int | None = option(None, "only this seed of each run plays", minimum=0)
    setting: str | None = option(None, "of a sweep, such as lr=1e-3,noise=2; by default all")
    seats: int | None = option(
        None, "how many agents a row's policy plays; by default half, rounded down", minimum=1
    )
    kind: str | None = option(
        None, "of the table; by default competitive if the sides' returns cancel", choices=KINDS
    )
