"""From agents' own observation spaces to the one that they share.

Text, such as Minigrid's mission, becomes numbers that need no vocabulary.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space

from jaxmarl_envs.errors import InputError, describe_failure
from jaxmarl_envs.host.adapters.nesting import (
    Route,
    follow,
    name_of,
    parts_of,
    place_of,
    require_arrays,
)

WORD_SIZE = 32  # numbers, so that a thousand words all differ with a chance of 99.99%
MOST_WORDS = 1024
_WORD = re.compile(r"\w+|[^\w ]| {2,}")


class Observations:
    """`spaces` has one for each agent. The part at `without` is left out, and so is text unless it
    has room for some `text_words`.
    """

    def __init__(
        self, spaces: Sequence[Space], without: Route | None = None, text_words: int = 0
    ) -> None:
        whole = [{r: s for r, s in parts_of(space).items() if r[:1] != without} for space in spaces]
        self._text_words = text_words
        self._texts = [[r for r, part in parts.items() if _is_text(part)] for parts in whole]
        self.text_parts = sorted({name_of(route) for routes in self._texts for route in routes})
        # An agent that sees nothing but text is refused.
        self._own = [
            require_arrays({r: s for r, s in parts.items() if not _is_text(s)} or parts)
            for parts in whole
        ]
        for parts, texts in zip(self._own, self._texts, strict=True) if text_words else ():
            parts |= dict.fromkeys(texts, _box((text_words * WORD_SIZE,), is_pixels=False))
        routes = dict.fromkeys(route for parts in self._own for route in parts)
        self._shared = {
            route: _largest([_converted_space(own[route]) for own in self._own if route in own])
            for route in routes
        }
        self.space: Space = self._nest(self._shared, Dict)
        self.has_pixels = any(map(_is_pixels, self._shared.values()))

    def join(self, observations: Sequence[Any]) -> Any:
        """[A, ...], or a dict of such. What an agent lacks is zero, as is all for one with None."""
        joined = {r: np.zeros((len(self._own), *s.shape), s.dtype) for r, s in self._shared.items()}
        for agent, (parts, obs) in enumerate(zip(self._own, observations, strict=True)):
            for route, space in parts.items() if obs is not None else ():
                try:
                    value = follow(obs, route)
                    is_words = route in self._texts[agent]
                    value = encode(value, self._text_words) if is_words else _convert(space, value)
                except (LookupError, TypeError, ValueError) as error:
                    raise InputError(
                        f"The game's observation{place_of(route)} does not fit its space, {space} "
                        f"({describe_failure(error)}). Correct one of them."
                    ) from error
                corner: Any = (agent, *map(slice, value.shape))
                joined[route][corner] = value
        return self._nest(joined, dict)

    def texts_in(self, observations: Sequence[Any]) -> set[tuple[str, str]]:
        """The name and the content of each text that some agent is shown."""
        return {
            (name_of(route), str(follow(obs, route)))
            for routes, obs in zip(self._texts, observations, strict=True)
            for route in routes
            if obs is not None
        }

    def single(self, obs: Any) -> Any:
        """As `join`, for one space and without the agent axis."""
        joined = self.join([obs])
        return {k: part[0] for k, part in joined.items()} if isinstance(joined, dict) else joined[0]

    @staticmethod
    def _nest(parts: dict[Route, Any], container: type) -> Any:
        if len(parts) == 1:
            return next(iter(parts.values()))
        return container({name_of(route): part for route, part in parts.items()})


def _is_pixels(space: Space) -> bool:
    is_bytes = isinstance(space, Box) and space.dtype == np.uint8 and space.high.flat[0] == 255
    return is_bytes and 2 <= len(space.shape or ()) <= 4


def _convert(space: Any, value: Any) -> np.ndarray:
    """Categories from 0, an image [H, W, C], or else a vector: no table is taken for entities."""
    array = np.reshape(value, space.shape)
    if isinstance(space, Discrete):
        return np.asarray(array - space.start)
    if isinstance(space, MultiDiscrete):
        return (array - space.start).ravel()
    if array.ndim == 3:
        has_channels_first = array.shape[0] < min(array.shape[1:])
        return np.moveaxis(array, 0, -1) if has_channels_first else array
    if not _is_pixels(space):
        return array.ravel()
    if array.ndim == 2:
        return array[..., None]
    return np.concatenate(array, axis=-1)  # stacked colour frames


def _converted_space(space: Any) -> Space:
    if isinstance(space, Discrete):
        return Discrete(int(space.n))
    if isinstance(space, MultiDiscrete):
        return MultiDiscrete(space.nvec.ravel())
    return _box(_convert(space, np.zeros(space.shape)).shape, _is_pixels(space))


def _box(shape: tuple[int, ...], is_pixels: bool) -> Box:
    return Box(0, 255, shape, np.uint8) if is_pixels else Box(-np.inf, np.inf, shape, np.float32)


def _largest(spaces: list[Any]) -> Any:
    first, *others = {(type(s), s.dtype, len(s.shape)): s for s in spaces}.values()
    if others:
        raise InputError(
            f"One agent observes {first} and another {others[0]}. Padding evens out sizes, but "
            "not kinds. Wrap the game so that they agree."
        )
    if isinstance(first, Discrete):
        return Discrete(max(int(space.n) for space in spaces))
    if isinstance(first, MultiDiscrete):
        return MultiDiscrete(padded([space.nvec for space in spaces], 1).max(axis=0))
    shape = np.max([space.shape for space in spaces], axis=0)
    return _box(tuple(shape.tolist()), _is_pixels(first))


def padded(rows: Sequence[np.ndarray], fill: float) -> np.ndarray:
    """[A, n], from a vector of at most n numbers for each agent."""
    width = max(map(len, rows))
    return np.array([np.pad(row, (0, width - len(row)), constant_values=fill) for row in rows])


def _is_text(space: Space) -> bool:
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
