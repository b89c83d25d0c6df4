"""What agents send, and who receives it. A message is L bits, or L of K symbols."""

from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

MAX_NUMBERED = 2**16  # messages, where each needs a number or a Q-value of its own


class Alphabet(NamedTuple):
    """The messages that can be sent, and their form in the network: M numbers."""

    vocabulary: int | None  # None for bits, which take one number each and not a one-hot
    length: int
    is_one_choice: bool  # RIAL's: one one-hot over all messages

    @property
    def base(self) -> int:
        return self.vocabulary or 2

    @property
    def n_messages(self) -> int:
        return self.base**self.length

    @property
    def size(self) -> int:
        return self.n_messages if self.is_one_choice else self.length * (self.vocabulary or 1)

    def draw_noise(self, key: Array, shape: tuple[int, ...]) -> Array:
        """For DIAL's logits, [*shape, M]. With Gumbel's, the largest is a draw of their softmax."""
        draw = jax.random.gumbel if self.vocabulary else jax.random.normal
        return draw(key, (*shape, self.size))

    def regularise(self, logits: Array, noise: Array, temperature: float | None) -> Array:
        """DIAL's message in training. Noise drives the logits apart, so rounding loses little."""
        if not self.vocabulary:
            return jax.nn.sigmoid(logits + noise)
        scaled = self._by_symbol(logits + noise) / cast(float, temperature)
        return jax.nn.softmax(scaled).reshape(logits.shape)

    def discretise(self, logits: Array) -> Array:
        """DIAL's message in a test: exactly 0 or 1."""
        if not self.vocabulary:
            return (logits > 0).astype(jnp.float32)
        return self._one_hots(self._by_symbol(logits).argmax(axis=-1))

    def to_symbols(self, message: Array) -> Array:
        """A test's messages, [..., M], as integers, [..., L]."""
        if self.is_one_choice:
            return self._digits(message.argmax(axis=-1))
        symbols = self._by_symbol(message).argmax(axis=-1) if self.vocabulary else message
        return symbols.astype(jnp.int32)

    def to_number(self, message: Array) -> Array:
        """[...], with the symbols as its digits. Only for up to MAX_NUMBERED messages."""
        return (self.to_symbols(message) * self._places).sum(axis=-1, dtype=jnp.int32)

    def from_number(self, number: Array) -> Array:
        """The reverse. A negative number gives silence."""
        if self.is_one_choice:
            return jax.nn.one_hot(number, self.size)
        symbols = self._digits(number)
        message = self._one_hots(symbols) if self.vocabulary else symbols.astype(jnp.float32)
        return jnp.where(number[..., None] < 0, 0.0, message)

    def spell(self, symbols: Array | np.ndarray) -> str:
        return ("-" if self.vocabulary else "").join(str(int(symbol)) for symbol in symbols)

    @property
    def _places(self) -> np.ndarray:
        return self.base ** np.arange(self.length, dtype=np.int32)[::-1]

    def _digits(self, number: Array) -> Array:
        return (number[..., None] // self._places % self.base).astype(jnp.int32)

    def _by_symbol(self, message: Array) -> Array:
        return message.reshape(*message.shape[:-1], self.length, self.base)

    def _one_hots(self, symbols: Array) -> Array:
        return jax.nn.one_hot(symbols, self.base).reshape(*symbols.shape[:-1], self.size)


def deliver(sent: Array, hears: Array, channel: str) -> Array:
    """What each agent receives of `sent`, [B, A, M].

    A limited channel sums those that it `hears`, [B, A, A], as a switch does not say who set it. A
    broadcast gives every other agent's, [B, A, (A - 1) M], starting from the listener's successor.
    """
    if channel != "broadcast":
        return jnp.sum(hears[..., None] * sent[:, None], axis=2)
    n_games, n_agents, size = sent.shape
    others = (np.arange(n_agents)[:, None] + np.arange(1, n_agents)) % n_agents
    return sent[:, others].reshape(n_games, n_agents, (n_agents - 1) * size)
