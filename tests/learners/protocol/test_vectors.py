import json

import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import make
from jaxmarl_port import CommNetConfig, Ic3NetConfig, MappoConfig, TarMacConfig
from jaxmarl_port.acting.actor import Voice
from jaxmarl_port.cli import main
from jaxmarl_port.learners.protocol.vectors import (
    Speakers,
    find_groups,
    nearest_group,
    read_vectors,
)
from tests.envs.host.games import NAME as ECHO
from tests.storage.test_acting_weights import SMALL, store


class Relay:
    """Sends what it saw a step ago, unless the first attribute was 0, and picks what it hears."""

    voice, obeys_hears = Voice("relay", "observations", 1), True

    def initial_carry(self, n_envs):
        return jnp.zeros((n_envs, 2, 6))

    def say(self, params, carry, observation, keys, *, greedy):
        return carry * (1 - carry[..., :1])

    def act(self, params, carry, observation, keys, *, greedy):
        heard = jnp.float32(observation.hears) @ self.say(params, carry, None, keys, greedy=greedy)
        return observation.obs, 3 * heard[..., :3].argmax(-1) + heard[..., 3:].argmax(-1), ()


def test_a_known_code_of_vectors_is_read_back():
    team = Speakers(make("referential", values=3), Relay(), (), True, True, True)
    protocol = read_vectors(team, 3000, agent=1)
    assert protocol.eval_return == pytest.approx(7 / 9, abs=0.03)
    assert protocol.muted_return == pytest.approx(1 / 9, abs=0.03)
    assert protocol.gates_open == pytest.approx(2 / 3, abs=0.03)

    first, _, both = protocol.tables
    assert (first.steps, first.counts.sum(), protocol.meanings) == ([1], 3000, 9)
    assert first.information == pytest.approx([np.log2(3)], abs=0.01)
    said = [both.messages[index] for index in both.counts[:, 0].argmax(axis=-1)]
    assert (said[:3], sorted(said[3:])) == (["silent"] * 3, list("ABCDEF"))


def test_groups_ignore_rounding_and_are_at_most_a_letter_each():
    rng = np.random.default_rng(0)
    which = rng.integers(5, size=500)
    vectors = rng.normal(size=(5, 8))[which] + 1e-6 * rng.normal(size=(500, 8))
    groups = nearest_group(vectors, find_groups(vectors))
    assert len(set(groups)) == len(set(zip(groups, which, strict=True))) == 5
    line = np.linspace(1, 2, 500)[:, None]
    steps = np.diff(nearest_group(line, find_groups(line)))
    assert abs(steps.sum()) == np.count_nonzero(steps) == 25


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (CommNetConfig, {"rounds": 1}),
        pytest.param(Ic3NetConfig, {"rounds": 0, "gru_layers": 1}, marks=pytest.mark.slow),
        pytest.param(TarMacConfig, {"rounds": 1, "gru_layers": 1}, marks=pytest.mark.slow),
    ],
)
def test_the_command_reads_and_draws_a_team_that_talks(method, options, tmp_path, capsys):
    config = method(env="referential", env_options="values=2", **SMALL | {"width": 16}, **options)
    command = ["protocol", str(store(config, tmp_path)), "--episodes", "200", "--json"]
    assert main([*command, "--out", str(tmp_path / "protocol.svg")]) == 0
    protocol = json.loads(capsys.readouterr().out)
    assert (protocol["meanings"], protocol["is_clustered"]) == (4, True)
    assert (protocol["gates_open"] is not None) == (method is Ic3NetConfig)
    both = protocol["tables"][-1]
    # Whatever its weights, the speaker has one message for each object on each step.
    assert (np.count_nonzero(both["counts"], axis=-1) == 1).all()
    key = (tmp_path / "protocol.svg").read_text().partition('id="legend_1"')[2]
    assert all(f">{message}<" in key for message in both["messages"])


def test_messages_are_also_counted_by_the_speakers_action():
    class Echo(Relay):
        obeys_hears = False

        def say(self, params, carry, observation, keys, *, greedy):
            return 1.0 + observation.obs % 2

        def act(self, params, carry, observation, keys, *, greedy):
            return carry, observation.obs % 2, ()

    protocol = read_vectors(Speakers(make("levers"), Echo(), (), True, False, False), 2000, agent=3)
    (table,) = protocol.tables
    assert (table.topic, table.values, protocol.left_out) == ("action", ["0", "1"], ["observation"])
    assert table.information == pytest.approx([1], abs=0.01)


@pytest.mark.parametrize(
    ("method", "options", "reason"),
    [
        (MappoConfig, {}, "send no messages"),
        (CommNetConfig, {"env": "levers", "silent": True}, "send no messages"),
        (CommNetConfig, {"env": ECHO}, "runs outside it"),
    ],
)
def test_other_runs_are_refused(method, options, reason, tmp_path, capsys):
    config = method(**SMALL, **options)
    assert main(["protocol", str(store(config, tmp_path)), "--env", config.env]) == 2
    assert reason in capsys.readouterr().err
