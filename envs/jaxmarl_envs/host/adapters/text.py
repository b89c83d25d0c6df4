"""Observed text, such as Minigrid's mission, as numbers that need no vocabulary."""

import hashlib
import re
from functools import lru_cache

import numpy as np
from gymnasium.spaces import Space

WORD_SIZE = 32  # numbers, so that a thousand words all differ with a chance of 99.99%
MOST_WORDS = 1024
_WORD = re.compile(r"\w+|[^\w ]| {2,}")


def is_text(space: Space) -> bool:
    """Gymnasium's Text, or a library's own space of strings."""
    return getattr(space, "dtype", None) == np.dtype(str)


def room_for(texts: set[str]) -> int:
    """The words of the longest, rounded up to eights, as a sample may miss longer ones."""
    longest = max(len(_WORD.findall(text)) for text in texts)
    return min(8 * (longest // 8 + 1), MOST_WORDS)


@lru_cache(maxsize=256)  # a mission is shown at every step
def encode(text: str, n_words: int) -> np.ndarray:
    """[n_words * WORD_SIZE]. A longer text wraps around, and is added to its beginning.

    Stored weights depend on these numbers, so they must never change.
    """
    places = np.zeros((n_words, WORD_SIZE), np.float32)
    for place, word in enumerate(_WORD.findall(text)):
        digest = hashlib.sha256(word.encode(errors="surrogatepass")).digest()
        bits = np.unpackbits(np.frombuffer(digest, np.uint8), count=WORD_SIZE)
        places[place % n_words] += 2.0 * bits - 1
    return places.ravel()
