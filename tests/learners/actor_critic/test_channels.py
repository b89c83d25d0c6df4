"""CommNet, IC3Net and TarMAC: who hears whom, and what is learnt from it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import CommNetConfig, Ic3NetConfig, InputError, Split, TarMacConfig
from jaxmarl_port.networks.actor_critic import Inputs
from jaxmarl_port.networks.blocks import Style
from jaxmarl_port.networks.channels import Channel, Talk
from tests.learners import games
from tests.learners.actor_critic.test_in_turn import score

SMALL = {"width": 8, "layers": 1, "agent_id": False, "activation": "tanh", "gain": 1.0}
WITHIN, ACROSS = {"rounds": 1}, {"rounds": 0, "gru_layers": 1}
T, B, A = 3, 2, 3


def at_random(shapes):
    generator = np.random.default_rng(0)
    return jax.tree.map(lambda x: np.float32(generator.normal(0, 0.5, x.shape)), shapes)


@pytest.mark.parametrize("form", ["mean", "gate", "attention"])
def test_a_channel_follows_its_equation_and_absent_agents_neither_send_nor_count(form):
    generator = np.random.default_rng(0)
    states, alive = np.float32(generator.normal(size=(40, 4, 6))), generator.random((40, 4)) < 0.5
    is_open = (generator.random((40, 4)) < 0.5) | (form != "gate")
    assert set(alive.sum(axis=1)) == {0, 1, 2, 3, 4}
    channel, arguments = Channel(Talk(form, 1, 4, 3), Style(), 5), (states, alive, is_open)
    variables = at_random(jax.eval_shape(channel.init, jax.random.key(0), *arguments))
    heard = np.asarray(jax.jit(channel.apply)(variables, *arguments)[0])
    weights = variables["params"]
    assert np.isfinite(heard).all()

    for game, listener in np.argwhere(alive):
        h, living = states[game], np.flatnonzero(alive[game])
        if form == "attention":
            offered = h @ weights["query_key_value"]["kernel"] + weights["query_key_value"]["bias"]
            query, key, value = np.split(offered, [4, 8], axis=1)
            shares = np.exp(key[living] @ query[listener] / np.sqrt(4))
            expected = shares @ value[living] / shares.sum()
        else:
            others = living[living != listener]
            expected = is_open[game, others] @ h[others] / max(len(others), 1)
        expected = expected @ weights["heard"]["kernel"]
        np.testing.assert_allclose(heard[game, listener], expected, atol=1e-5)


def influence_in(config, **options):
    """A function that gives [T, B, A, T, B, A] bool: whose policy has a gradient in whose view."""
    made = games.config_on(games.Walk(), config, **SMALL | options)
    team = made.make_algorithm(made.task.spec, Split()).team
    params = at_random(jax.eval_shape(team.init, jax.random.key(0)))
    obs = at_random(np.zeros((T, B, A, 3)))

    def first_choice(obs, alive, done, is_open):
        inputs = Inputs(obs, jnp.zeros((T, B, 1, 2)), jnp.ones((T, B, A, 4), bool), alive)
        memory = jax.tree.map(lambda x: x[None], team.blank_memory(B))
        is_gated = made.talk.form == "gate"
        action = jnp.stack([0 * is_open, is_open][: 1 + is_gated], axis=-1)
        policy = team.unroll(params, inputs, memory, done, action).policy
        return (policy.policy if is_gated else policy).log_probs[..., 0, 0]

    jacobian = jax.jit(jax.jacrev(first_choice))

    def influence(*conditions):
        gradient = np.asarray(jacobian(obs, *conditions))
        assert np.isfinite(gradient).all()
        return np.abs(gradient).max(axis=-1) > 0

    return influence


def paths(alive, done, sends, is_recurrent):
    """The same from the rules alone. A message takes a step by a GRU, and no time in a round."""
    reach = np.zeros((T, B, A) * 2, bool)
    for t, b, a in np.argwhere(alive):
        reach[t, b, a, t, b, a] = True
        speakers = alive[t, b] & sends[t, b] | (np.arange(A) == a)
        if not is_recurrent:
            reach[t, b, a, t, b] = speakers
        elif t and not done[t - 1, b]:
            reach[t, b, a] |= reach[t - 1, b, speakers].any(axis=0)
    return reach


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (CommNetConfig, WITHIN),
        pytest.param(Ic3NetConfig, ACROSS, marks=pytest.mark.slow),
        pytest.param(TarMacConfig, WITHIN, marks=pytest.mark.slow),
        pytest.param(CommNetConfig, ACROSS, marks=pytest.mark.slow),
        pytest.param(Ic3NetConfig, WITHIN, marks=pytest.mark.slow),
        pytest.param(TarMacConfig, ACROSS, marks=pytest.mark.slow),
        pytest.param(Ic3NetConfig, ACROSS | {"silent": True}, marks=pytest.mark.slow),
    ],
)
def test_a_listeners_gradient_reaches_the_living_senders_of_its_own_game_alone(config, options):
    influence, generator = influence_in(config, **options), np.random.default_rng(0)
    for chance in np.linspace(0, 1, 20):  # from an empty game to one in which all talk
        alive, is_open = generator.random((2, T, B, A)) < chance
        done = generator.random((T, B)) > chance
        sends = (is_open | (config is not Ic3NetConfig)) & ("silent" not in options)
        found = influence(alive, done, np.int32(is_open))
        expected = paths(alive, done, sends, "gru_layers" in options)
        np.testing.assert_array_equal(found[alive], expected[alive])
    assert found[-1, 0, 0, :, 0, 1].any() == ("silent" not in options)


@pytest.mark.slow
def test_learning_replays_the_talk_and_the_gates_that_were_played():
    sizes = {"n_envs": 8, "rollout": 6, "chunk": 3, "gru_layers": 1, "rounds": 1, "epochs": 1}
    learner = games.make_learner(games.Walk(), Ic3NetConfig, **SMALL, **sizes)
    params = at_random(learner.state_shapes.params)
    start = jax.jit(learner.init)(jax.random.key(0))._replace(params=params)

    @jax.jit
    def replay(start):
        after, batch = learner.collect(start)
        sequences = learner.algorithm.prepare(after.algorithm_state, batch)[1]
        return batch, jax.grad(learner.algorithm.loss, has_aux=True)(after.params, sequences)

    batch, (gradient, metrics) = replay(start)
    assert set(np.ravel(batch.extras.action[..., -1])) == {0, 1}
    assert metrics["approx_kl"] < 1e-9
    assert np.abs(gradient["gate"]["Dense_0"]["kernel"]).max() > 1e-4


@pytest.mark.slow
def test_agents_learn_to_open_their_gates_and_swap_their_bits():
    options = {"width": 16, "layers": 1, "rounds": 1, "steps": 3e4}
    assert score(Ic3NetConfig, "matrix/swap", **options) > 0.95  # silence earns 0.5


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (CommNetConfig, {"preset": "paper"}, "commnet has no --preset paper"),
        (CommNetConfig, {"rounds": 0}, "--rounds 0 leaves no channel"),
        (CommNetConfig, {"env": "levers"} | ACROSS, "before a GRU's message arrives"),
        (CommNetConfig, {"env_options": "n_agents=1"}, "nobody to talk to"),
        (CommNetConfig, {"share_params": False}, "no option share_params"),
        (Ic3NetConfig, {"silent": True, "gate": False}, "--no-gate has no use with --silent"),
        (TarMacConfig, {"silent": True, "key_width": 4}, "--key-width has no use with --silent"),
    ],
)
def test_what_cannot_talk_is_refused(config, options, message):
    with pytest.raises(InputError, match=message):
        config(**options).make_learner(Split())


def test_only_ic3net_learns_from_each_agents_own_reward():
    configs = CommNetConfig, Ic3NetConfig, TarMacConfig
    assert [config().needs_team_reward for config in configs] == [True, False, True]
