import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import DialConfig
from jaxmarl_port.learners.dial.channel import deliver
from jaxmarl_port.learners.dial.learner import make_optimizer
from jaxmarl_port.learners.dial.loss import message_loss, td_loss, td_target
from jaxmarl_port.learners.dial.rollout import (
    Episodes,
    calibrate,
    choose,
    draw_exploration,
    play,
    unroll_target,
)
from jaxmarl_port.networks.cnet import CNetOutput
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.seeds import PER_SEED, over_seeds
from tests.learners.dial.plain import PlainTeam
from tests.learners.dial.teams import keys, random_state, small


@pytest.mark.parametrize(("algo", "crosses"), [("dial", True), ("rial", False), ("nocomm", False)])
def test_a_listeners_gradient_reaches_the_sender_in_dial_only(algo, crosses):
    learner = small(algo=algo, share_params=False)

    def first_agents_values(weights):
        exploration = draw_exploration(learner.team, keys(16, seed=1), update=0)
        episodes, _ = play(learner.team, weights, keys(16), exploration)
        return jnp.sum(episodes.output.q[:, :, 0] ** 2)

    gradient = jax.jit(jax.grad(first_agents_values))(random_state(learner).params.weights)
    by_agent = sum(np.abs(leaf).reshape(3, -1).sum(axis=1) for leaf in jax.tree.leaves(gradient))
    assert list(by_agent > 0) == [True, crosses, crosses]


def test_gradients_flow_back_through_memory_and_memories_stay_apart():
    learner = small(algo="nocomm")
    team, weights = learner.team, random_state(learner).params.weights

    def second_steps_value(first_obs):
        memory, silence = team.blank_memory(4), jnp.zeros((4, 3, 3), bool)
        hidden, _, _ = team.forward(weights, None, memory, first_obs, silence)
        later = memory._replace(hidden=hidden)
        return team.forward(weights, None, later, jnp.zeros((4, 3, 1)), silence)[1].q[0, 1, 0]

    gradient = jax.jit(jax.grad(second_steps_value))(jnp.linspace(0, 1, 12).reshape(4, 3, 1))
    assert list(np.abs(gradient).sum(axis=(0, 2)) > 0) == [False, True, False]


@pytest.mark.parametrize("algo", ["dial", "rial"])
def test_in_a_test_messages_are_bits_and_episodes_are_independent(algo):
    learner = small(algo=algo, message_bits=2)
    team, params = learner.team, random_state(learner).params
    test = jax.jit(lambda k: play(team, params.weights, k, statistics=calibrate(team, *params))[0])
    first = test(keys(16))
    other_company = test(jnp.concatenate([keys(16)[:1], keys(15, seed=1)]))
    assert set(np.unique(first.message)) == {0.0, 1.0}
    assert not np.array_equal(first.output.q, other_company.output.q)
    chex.assert_trees_all_equal(*jax.tree.map(lambda x: x[:, 0], [first, other_company]))


def test_the_penalties_equal_their_definitions():
    options = {"logit_penalty": 0.1, "listening_loss": 0.3, "penalties_from": 0.5, "updates": 8}
    learner = small(batch_norm=False, **options)
    team, weights = learner.team, random_state(learner).params.weights

    @jax.jit
    def penalties():
        played, _ = play(team, weights, keys(8), draw_exploration(team, keys(8, seed=1), 0))

        def answer_the_opposite(memory, step):
            hidden = team.forward(weights, None, memory, step.obs, step.hears)[0]
            opposite = memory._replace(message=1 - memory.message)
            answer = team.forward(weights, None, opposite, step.obs, step.hears)[1].message
            return type(memory)(hidden, step.action, step.message), answer

        answers = jax.lax.scan(answer_the_opposite, team.blank_memory(8), played)[1]
        return played, answers, [message_loss(team.config, played, update) for update in (4, 6, 9)]

    played, answers, found = jax.device_get(penalties())
    logits, is_sent = played.output.message, played.speaks & played.live
    expected = 0.1 * np.square(logits[is_sent]).sum()
    expected += 0.3 * np.square((logits + answers)[1:][is_sent[1:]]).sum()
    np.testing.assert_allclose(found, np.array([0, 0.5, 1]) * expected / 8, rtol=1e-4)


def test_only_the_listener_gets_the_bit():
    hears = jnp.zeros((1, 3, 3), bool).at[0, 2, 1].set(True)
    sent = jnp.array([[[0.25], [0.5], [0.75]]])
    assert deliver(sent, hears, "limited")[0].tolist() == [[0], [0], [0.5]]
    broadcast = deliver(sent, hears, "broadcast")
    assert broadcast[0].tolist() == [[0.5, 0.75], [0.75, 0.25], [0.25, 0.5]]


def test_the_target_network_passes_its_own_messages():
    learner = small()
    team, weights = learner.team, random_state(learner).params.weights
    exploration = draw_exploration(team, keys(16, seed=1), update=0)
    episodes, _ = jax.jit(lambda: play(team, weights, keys(16), exploration))()
    target = jax.jit(lambda w, played: unroll_target(team, w, played, exploration.message))
    garbled = episodes._replace(message=1 - episodes.message)
    chex.assert_trees_all_close(target(weights, garbled), episodes.output, atol=1e-3)
    louder = weights | {"message": jax.tree.map(lambda x: 3 * x, weights["message"])}
    change = np.abs(target(louder, episodes).q - episodes.output.q).max(axis=(1, 2, 3))
    assert change[0] < 1e-3 < change[1]


def test_exploration_is_uniform_over_legal_actions_at_rate_epsilon():
    scores = draw_exploration(small(env="digits", epsilon=0.3).team, keys(2000), update=0).action
    chosen = choose(jnp.arange(10.0), jnp.arange(10) < 3, scores)
    shares = np.bincount(np.ravel(chosen), minlength=10) / chosen.size
    np.testing.assert_allclose(shares, [0.1, 0.1, 0.8] + [0] * 7, atol=0.01)


@pytest.mark.parametrize(("update", "deviation"), [(0, 1.0), (50, 2.0), (500, 3.0)])
def test_the_noise_follows_its_schedule(update, deviation):
    team = small(noise=1, final_noise=3, updates=100).team
    noise = draw_exploration(team, keys(2000), update).message
    assert noise.std() == pytest.approx(deviation, rel=0.02)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        # Step 0 bootstraps from the best legal action, 4, or the best message, 8. Step 1 pays 1.
        ({"algo": "dial"}, (1 - 0.5 * 4) ** 2 + (3 - 1) ** 2),
        ({"algo": "rial", "average_q": False}, (1 - 2) ** 2 + (6 - 4) ** 2 + 2**2 + (7 - 1) ** 2),
        ({"algo": "rial"}, (1 - 3) ** 2 + (6 - 3) ** 2 + 2**2 + (7 - 1) ** 2),
    ],
)
def test_the_loss_of_an_episode_worked_by_hand(options, expected):
    def by_step(*values):
        return jnp.array(values)[:, None, None]

    episodes = Episodes(
        obs=None,
        hears=None,
        action_mask=by_step([True, True], [True, False], [True, True]),
        output=CNetOutput(
            q=by_step([0.0, 1.0], [3.0, 0.0], [99.0, 99.0]),
            message=by_step([6.0, 0.0], [0.0, 7.0], [99.0, 99.0]),
        ),
        action=by_step(1, 0, 0),
        message=by_step([1.0, 0.0], [0.0, 1.0], [1.0, 0.0]),
        speaks=by_step(True, True, True),
        reward=by_step(0.0, 1.0, 0.0),
        live=by_step(True, True, False),
    )
    target = CNetOutput(
        q=by_step([50.0, 50.0], [4.0, 50.0], [50.0, 50.0]),
        message=by_step([50.0, 50.0], [8.0, 2.0], [50.0, 50.0]),
    )
    assert td_loss(DialConfig(gamma=0.5, **options), episodes, target) == expected


def test_what_is_paid_to_an_absent_agent_reaches_its_last_live_step():
    def by_step(*values):
        return jnp.array(values)[:, None, None]

    episodes = Episodes(
        *[None] * 7,
        reward=by_step(1.0, 2.0, 4.0, 0.0, 16.0),
        live=by_step(True, False, False, True, False),
    )
    targets = td_target(episodes, by_step(99.0, 99.0, 99.0, 8.0, 99.0), gamma=0.5)
    assert targets[np.array([0, 3]), 0, 0].tolist() == [1 + 2 / 2 + 4 / 4 + 8 / 8, 16 / 2]


@pytest.mark.slow
def test_rmsprop_takes_pytorchs_steps():
    torch = pytest.importorskip("torch")
    theirs = torch.zeros(5, requires_grad=True)
    their_optimizer = torch.optim.RMSprop([theirs], lr=5e-4, momentum=0.05)
    ours, optimizer = jnp.zeros(5), make_optimizer(DialConfig())
    state = optimizer.init(ours)
    for gradient in np.random.default_rng(0).normal(0, 5, (20, 5)).astype(np.float32):
        theirs.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([theirs], 10)
        their_optimizer.step()
        steps, state = optimizer.update(gradient, state)
        ours += steps
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-4)


@pytest.mark.parametrize(
    ("devices", "options"),
    [
        (8, {"layers": 2}),  # with four games on a device, an agent sometimes listens in them all
        pytest.param(1, {"layers": 2}, marks=pytest.mark.slow),
        pytest.param(1, {"channel": "broadcast"}, marks=pytest.mark.slow),
        pytest.param(1, {"share_params": False}, marks=pytest.mark.slow),
    ],
)
def test_the_gradient_is_the_plain_networks_on_one_device(devices, options):
    plain = small(**options)
    plain.team = PlainTeam(plain.config, plain.split)
    state = random_state(plain)
    expected = jax.jit(plain.gradient)(state)
    layout = Layout.spread(jax.devices()[:devices], 1, lambda count: True)
    program = over_seeds(small(devices, **options).gradient, layout, (PER_SEED,), PER_SEED)
    ours = jax.tree.map(lambda x: x[0], program(jax.tree.map(lambda x: x[None], state)))
    chex.assert_trees_all_close(ours, expected, atol=1e-4 * float(expected[1]["gradient_norm"]))


def test_the_target_is_copied_on_schedule_and_epsilon_decays():
    learner = small(target_every=2, epsilon=0.5, epsilon_decay=0.5, batch_norm=False)
    start, update = jax.jit(learner.init)(jax.random.key(0)), jax.jit(learner.update)
    first, _ = update(start)
    second, metrics = update(first)
    chex.assert_trees_all_equal(first.target_weights, start.params.weights)
    chex.assert_trees_all_equal(second.target_weights, second.params.weights)
    assert metrics["epsilon"] == 0.25


OPTIONS = {
    "algo": ("dial", "rial", "nocomm"),
    "env": ("switch", "digits"),
    "channel": ("limited", "broadcast"),
    "share_params": (True, False),
    "target_network": (True, False),
    "action_input": (True, False),
    "batch_norm": (True, False),
    "dueling": (False, True),
    "message_bits": (1, 3),
    "layers": (1, 3),
    "optimizer": ("rmsprop", "centered", "adam"),
}


def cover_all_pairs():
    """Few combinations, in which every two option values meet."""
    rng = np.random.default_rng(0)

    def pairs(combination):
        return set(itertools.combinations(combination.items(), 2))

    pool = [{k: v[rng.integers(len(v))] for k, v in OPTIONS.items()} for _ in range(1000)]
    unmet = set().union(*map(pairs, pool))
    while unmet:
        best = max(pool, key=lambda combination: len(pairs(combination) & unmet))
        unmet -= pairs(best)
        yield best


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(options, id=options["algo"], marks=[pytest.mark.slow] if index >= 3 else [])
        for index, options in enumerate(cover_all_pairs())
    ],
)
def test_options_work_together(options):
    learner = small(batch_size=8, **options)
    state = random_state(learner)
    after, metrics = jax.jit(learner.update)(state)
    chex.assert_tree_all_finite((after.params, metrics))
    for name, layer in after.params.weights.items():
        moved = jax.tree.map(lambda a, b: (a != b).any(), layer, state.params.weights[name])
        assert any(jax.tree.leaves(moved)), name
    scores = jax.eval_shape(learner.evaluate, after.params, state.key, jnp.arange(5))
    assert scores["eval_return"].shape == (5,)
