import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES
from jaxmarl_port.learners.dial.team import Team
from jaxmarl_port.networks.cnet import CNetOutput
from tests.learners.dial.teams import random_state, small


class BinaryTeam(Team):
    """Sends a digit's four bits, lowest first, with logits of 6 or -6, and names what it heard."""

    def forward(self, weights, statistics, memory, obs, hears, is_first=None, images=None):
        (hidden,) = memory.hidden
        time, total = hidden[..., 0].T, hidden[..., 1].T
        total += memory.message[:, ::-1, 0] * 2 ** (time - 1)
        bit = obs.argmax(axis=-1) >> time.astype(int) & 1
        output = CNetOutput(-abs(jnp.arange(10) - total[..., None]), 12.0 * bit[..., None] - 6)
        return (hidden.at[..., 0].add(1).at[..., 1].set(total.T),), output, {}


def test_a_known_code_is_read_back():
    learner = small(env="digits", batch_norm=False, eval_episodes=1024)
    learner.test_team = BinaryTeam(learner.config, learner.split)
    policy = learner.policy(random_state(learner).params)
    protocol = policy.protocol(3000, agent=2)
    assert protocol.eval_return == 1
    assert protocol.muted_return == pytest.approx(0.1, abs=0.015)

    digit, heard = protocol.tables
    assert (digit.topic, digit.steps, digit.counts.sum()) == ("digit", [1, 2, 3, 4], 4 * 3000)
    assert (digit.counts.argmax(axis=-1) @ [1, 2, 4, 8]).tolist() == list(range(10))
    assert digit.information == pytest.approx([1, 0.971, 0.971, 0.722], abs=0.03)
    assert digit.total_information == pytest.approx(np.log2(10), abs=0.01)
    assert heard.values == ["nothing", "0", "1"]
    assert (max(heard.information) < 0.005, heard.total_information) == (True, None)
    assert (LOGIT_EDGES[:-1] + 1)[protocol.logit_counts > 0].tolist() == [-6, 6]
    with pytest.raises(InputError, match="--agent must be at most 2"):
        policy.protocol(1, agent=3)


class NamingTeam(Team):
    """Says the object's second attribute and then its first, and picks what it heard."""

    def forward(self, weights, statistics, memory, obs, hears, is_first=None, images=None):
        second, first = memory.message[:, ::-1].reshape(-1, 2, 2, 3).transpose(2, 0, 1, 3)
        q = jax.lax.collapse(first[..., None] * second[..., None, :], 2)
        return memory.hidden, CNetOutput(q, jnp.roll(obs, 3, axis=-1)), {}


def test_a_compositional_code_of_symbols_is_read_back():
    learner = small(env="referential", env_options="values=3", vocabulary=3, batch_norm=False)
    learner.test_team = NamingTeam(learner.config, learner.split)
    protocol = learner.policy(random_state(learner).params).protocol(2000, agent=1)
    assert (protocol.eval_return, protocol.meanings, protocol.logit_counts) == (1, 9, None)
    assert protocol.muted_return == pytest.approx(1 / 9, abs=0.03)
    assert protocol.topographic_similarity == pytest.approx(1)

    first, second, both = protocol.tables
    trit = np.log2(3)
    assert np.ravel(first.symbol_information) == pytest.approx([0, trit], abs=0.01)
    assert np.ravel(second.symbol_information) == pytest.approx([trit, 0], abs=0.01)
    said = [both.messages[index] for index in both.counts[:, 0].argmax(axis=-1)]
    assert said == [f"{value[2]}-{value[0]}" for value in both.values]
