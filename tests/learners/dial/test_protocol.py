import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES, mutual_information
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


def test_mutual_information_is_a_noisy_channels_capacity():
    assert mutual_information(np.array([[8900, 1100], [1100, 8900]])) == pytest.approx(
        0.5, abs=1e-3
    )
    assert mutual_information(np.outer([1, 2, 0], [3, 4])) == pytest.approx(0)


def tally(digits, messages):
    counts = np.zeros((10, messages.max() + 1), int)
    np.add.at(counts, (digits, messages), 1)
    return counts


@pytest.mark.parametrize("n_messages", [16, 256, 4096, 65_536])
def test_noise_carries_nothing_and_takes_nothing_from_a_code(n_messages):
    digits = np.arange(4000) % 10
    noise = np.random.default_rng(0).integers(n_messages, size=4000)
    assert mutual_information(tally(digits, noise)) == 0
    assert mutual_information(tally(digits, 10 * noise + digits)) == pytest.approx(np.log2(10))
    one_bit = mutual_information(tally(digits, 2 * (noise % 128) + digits % 2))
    assert one_bit == pytest.approx(1, abs=0.06)
