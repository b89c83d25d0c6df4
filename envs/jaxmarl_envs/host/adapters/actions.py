"""From the one action space that agents share to each one's own."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from jaxmarl_envs.bounds import has_range
from jaxmarl_envs.errors import InputError
from jaxmarl_envs.host.adapters.masks import allowed_choices, choice_counts
from jaxmarl_envs.host.adapters.nesting import assemble, parts_of, require_arrays
from jaxmarl_envs.host.adapters.observations import padded
from jaxmarl_envs.host.sampling import sample_action


class Actions:
    """`spaces` has one for each agent. All parts of an agent's action make one flat vector."""

    space: Space
    mask: np.ndarray  # [A, actions] what each agent has at all
    rescales = False  # whether agents' bounds differ, so that an action means a share of its range

    def __init__(self, spaces: Sequence[Space]) -> None:
        self._spaces = spaces
        self._parts = [list(require_arrays(parts_of(space)).values()) for space in spaces]
        is_kind = {
            kind: [isinstance(part, kind) for parts in self._parts for part in parts]
            for kind in (Box, Discrete, MultiBinary)
        }
        if any(is_kind[Box]) and not all(is_kind[Box]):
            raise InputError(
                "The game mixes continuous actions with discrete ones, and a policy has one kind. "
                "Wrap the game so that all are Box, or none."
            )
        lengths = [sum(map(_length, parts)) for parts in self._parts]
        self.mask = np.arange(max(lengths)) < np.c_[lengths]
        if all(is_kind[Box]):
            self.space = self._share_bounds()
        elif all(is_kind[MultiBinary]):
            self.space = MultiBinary(max(lengths))
        else:
            own = self._by_agent(choice_counts, 1).astype(int)
            sizes = own.max(axis=0)
            is_single = all(is_kind[Discrete]) and len(sizes) == 1
            self.space = Discrete(int(sizes[0])) if is_single else MultiDiscrete(sizes)
            self.mask = np.hstack([np.arange(n) < own[:, [i]] for i, n in enumerate(sizes)])
            self._starts = np.cumsum(sizes) - sizes  # of each component in the mask

    def own(self, agent: int, action: np.ndarray, theirs: Any = None) -> Any:
        """`action`, of the shared space, as a value of the agent's, whose mask is `theirs`."""
        values, rest = [], np.ravel(action)
        if self.rescales:
            rest = self._shift[agent] + self._scale[agent] * rest
        if theirs is not None and isinstance(self.space, MultiBinary):
            # Our mask can hold a bit at 0 only, so one that must be 1 is set here.
            may_be_zero = allowed_choices(self._spaces[agent], theirs)[::2]
            rest = np.where(may_be_zero, rest[: len(may_be_zero)], 1)
        for part in self._parts[agent]:
            length = _length(part)
            values.append(_value_of(part, rest[:length].reshape(part.shape)))
            rest = rest[length:]
        return assemble(self._spaces[agent], iter(values))

    def legal(self, agent: int, theirs: Any) -> np.ndarray:
        """[actions], from the game's own mask of discrete choices, or from None."""
        mask = self.mask[agent].copy()
        if theirs is None or isinstance(self.space, Box):
            return mask
        allowed = allowed_choices(self._spaces[agent], theirs)
        if isinstance(self.space, MultiBinary):
            mask[self.mask[agent]] = allowed[1::2]
        else:
            mask[np.flatnonzero(mask)[: len(allowed)]] = allowed
            # Games give an agent that has nothing to do an empty mask.
            mask[self._starts] |= ~np.logical_or.reduceat(mask, self._starts)
        return mask

    @cached_property
    def idle(self) -> np.ndarray:
        """[A, actions], which leaves one discrete action: the first choice of each component."""
        if isinstance(self.space, Box):
            return self.mask
        mask = np.zeros_like(self.mask)
        if not isinstance(self.space, MultiBinary):
            mask[:, self._starts] = True
        return mask

    def sample(self, agent: int, theirs: Any, generator: np.random.Generator) -> Any:
        """A random value of the agent's own space that its mask, `theirs`, allows."""
        action = sample_action(self.space, self.legal(agent, theirs), generator)
        return self.own(agent, action, theirs)

    def _share_bounds(self) -> Box:
        """The widest bounds. Where an agent has others, the whole range is mapped onto its own."""
        lows = self._by_agent(lambda part: part.low, np.nan)  # [A, n], as are the rest
        highs = self._by_agent(lambda part: part.high, np.nan)
        low, high = np.nanmin(lows, axis=0), np.nanmax(highs, axis=0)
        is_unlike = (((lows != low) | (highs != high)) & self.mask).any(axis=0)
        is_mapped = is_unlike & has_range(lows, highs)
        # Without a shared range, it is from -1 to 1 that a policy starts, and that is mapped.
        is_open = is_mapped.any(axis=0) & ~has_range(low, high)
        start, end = np.where(is_open, -1, low), np.where(is_open, 1, high)
        with np.errstate(all="ignore"):  # of infinite bounds, and of those that become so
            self._scale = np.where(is_mapped, (highs - lows) / (end - start), 1)
            self._shift = np.where(is_mapped, lows - self._scale * start, 0)
            low, high = np.where(is_open, [[-np.inf], [np.inf]], [low, high]).astype(np.float32)
        self.rescales = bool(is_mapped.any())
        return Box(low, high)

    def _by_agent(self, numbers_of: Any, fill: float) -> np.ndarray:
        """[A, n], with a number for each component."""
        rows = [np.hstack([np.ravel(numbers_of(part)) for part in own]) for own in self._parts]
        return padded([row.astype(float) for row in rows], fill)


def _length(space: Any) -> int:
    return int(np.prod(space.shape))


def _value_of(space: Any, action: np.ndarray) -> Any:
    if isinstance(space, Discrete):
        return int(action + space.start)
    if isinstance(space, MultiDiscrete):
        action = action + space.start
    if isinstance(space, Box):
        whole = space.dtype.kind != "f"
        action = np.clip(np.rint(action) if whole else action, space.low, space.high)
    return np.asarray(action, space.dtype)
