"""The deck and the seats. Suits do not matter, so a set of cards is a count per rank, [15]."""

import re
import unicodedata

import numpy as np
from numpy.typing import ArrayLike

from jaxmarl_envs.errors import InputError

RANKS = "3456789TJQKA2BR"
N_RANKS = len(RANKS)
TWO, BLACK_JOKER, RED_JOKER = 12, 13, 14
DECK = np.array([4] * 13 + [1, 1], np.int8)

# For each card of the deck, how many of its rank come before it, [54].
CARD_COPY = np.concatenate([np.arange(copies, dtype=np.int8) for copies in DECK])

SEATS = ("landlord", "landlord_down", "landlord_up")  # in order of play
LANDLORD = 0
HAND_SIZES = np.array([20, 17, 17], np.int8)

_CARD = re.compile(r"10|[^\s,、]")


def parse_cards(text: str) -> np.ndarray:
    """Counts [15] of cards as people type them: any case or order, `10` or `T`, spaces, commas."""
    if not isinstance(text, str):
        raise InputError(f"Write cards as text, such as '33TJB', not {text!r}.")
    counts = np.zeros(N_RANKS, int)
    # NFKC turns the full-width characters of a Chinese keyboard into plain ones.
    for typed in _CARD.findall(unicodedata.normalize("NFKC", text)):
        card = "T" if typed == "10" else typed.upper()
        if len(card) != 1 or card not in RANKS:
            raise InputError(
                f"{typed!r} in {text!r} is not a card. The cards are {' '.join(RANKS)}, "
                "where T is 10, and B and R are the black and red jokers."
            )
        counts[RANKS.index(card)] += 1
    require_in_deck(counts, repr(text))
    return counts.astype(np.int8)


def format_cards(counts: ArrayLike) -> str:
    """Counts [15] as text, lowest card first."""
    return "".join(card * n for card, n in zip(RANKS, np.asarray(counts).tolist(), strict=True))


def require_in_deck(counts: np.ndarray, where: str) -> None:
    """Refuses counts [15] that one deck cannot supply, naming the card."""
    if (counts > DECK).any():
        rank = int(np.argmax(counts > DECK))
        raise InputError(
            f"The card {RANKS[rank]} occurs {counts[rank]} times in {where}, "
            f"but the deck has only {DECK[rank]}."
        )
