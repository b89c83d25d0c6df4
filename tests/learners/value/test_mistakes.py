"""The classic mistakes of Q-learning. The losses are checked against plain loops over a rollout."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_port import IqlConfig, PqnConfig, QmixConfig, Split, VdnConfig, train
from jaxmarl_port.acting.rollout import observe
from jaxmarl_port.learners.value.sequences import as_sequences
from jaxmarl_port.rl import replay
from jaxmarl_port.xla.trees import add_axis, drop_axis
from tests.learners import games

slow = pytest.mark.slow
SMALL = {"n_envs": 4, "rollout": 9, "width": 8, "layers": 1, "gamma": 0.9, "reward_scale": 2.0}


class Case:
    """A rollout with both endings, a dead agent and an illegal action of huge value."""

    def __init__(self, config, **options):
        self.learner = games.make_learner(games.Walk(), config, **SMALL | options)
        self.algorithm, self.config = self.learner.algorithm, self.learner.config
        self.team = team = self.algorithm.team
        self.state = jax.jit(self.learner.init)(jax.random.key(0))
        self.weights, self.target = (jax.jit(team.init)(jax.random.key(i)) for i in (1, 2))
        for weights in (self.weights, self.target):
            head = weights["agent"]["head"]["q"]
            head["bias"] = head["bias"].at[3].add(50)
        self.state = self.state._replace(params=self.state.params._replace(weights=self.weights))
        collect = jax.jit(self.learner.collect)
        self.batch = jax.device_get(collect(collect(self.state)[0])[1])
        self.forward, self.mix = jax.jit(self._forward), jax.jit(team.mix)

    def _forward(self, weights, seen, memory):
        arguments = add_axis(add_axis((seen, memory, jnp.bool_(False))))
        return drop_axis(drop_axis(self.team.unroll(weights, *arguments)))

    def team_value(self, weights, q, action, seen):
        values = np.asarray(q)[np.arange(3), 0, action]
        if self.config.mixer == "qmix":
            alone = add_axis(add_axis((values, seen._replace(alive=np.ones(3, bool)))))
            return np.asarray(self.mix(weights, *alone)[0, 0])
        return values if self.config.mixer == "none" else values.sum(keepdims=True)

    def errors(self, env, start, length, target):
        """Of one sequence, by the book. Each time limit but a last step's costs it a step."""
        steps, rows = [], 0
        memory = stale = jax.tree.map(lambda x: x[start, env], self.batch.carry)
        for t in range(start, start + length):
            now = jax.tree.map(lambda x, t=t: x[t, env], self.batch)
            if rows >= length and self.config.chunk > 1:
                break
            rows += 1 + (now.done and not now.terminated)
            seen, after = now.observation, now.next_observation
            q, memory = self.forward(self.weights, seen, memory)
            _, stale = self.forward(target, seen, stale)
            online = self.forward(self.weights, after, memory)[0]
            next_q = self.forward(target, after, stale)[0]
            chooser = online if self.config.doubles_q else next_q
            best = np.where(after.action_mask, chooser[:, 0], -np.inf).argmax(axis=-1)
            value = self.team_value(self.weights, q, now.action, seen)
            steps.append((now, value, self.team_value(target, next_q, best, after)))
            if now.done:
                memory = stale = jax.tree.map(np.zeros_like, memory)
        errors, later, decay = [], None, self.config.td_lambda
        for now, value, next_value in reversed(steps):
            if not (later is None or now.done):
                next_value = (1 - decay) * next_value + decay * later
            later = 2 * now.reward[: len(value)] + (0 if now.terminated else 0.9 * next_value)
            errors.append((value - later) ** 2)
        return errors


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (QmixConfig, {"gru_layers": 1, "chunk": 9, "td_lambda": 0.7}),
        (IqlConfig, {"chunk": 1}),
        pytest.param(VdnConfig, {"chunk": 3, "double_q": False}, marks=slow),
        pytest.param(VdnConfig, {"gru_layers": 2, "chunk": 1}, marks=slow),
        pytest.param(PqnConfig, {"gru_layers": 1, "chunk": 9}, marks=slow),
    ],
)
def test_endings_memories_masks_the_dead_and_the_target_mixer(config, options):
    case = Case(config, **options)
    batch, length = case.batch, case.config.chunk
    assert batch.terminated[:-1].any()
    assert (batch.done & ~batch.terminated)[:-1].any()
    assert (batch.action[..., 2] != 3).all()
    target = None if config is PqnConfig else case.target
    loss, _ = jax.jit(case.algorithm.sequence_loss)(
        case.weights, as_sequences(batch, length), target
    )
    errors = [
        error
        for env in range(4)
        for start in range(0, 9, length)
        for error in case.errors(env, start, length, target or case.weights)
    ]
    np.testing.assert_allclose(loss, np.mean(errors), rtol=1e-4)


def test_pqn_bootstraps_a_time_limit_and_exploring_does_not_cut_its_trace():
    case = Case(PqnConfig, td_lambda=0.7)
    returns = jax.jit(case.algorithm.rollout_returns)(case.weights, case.batch)
    steps = case.batch.observation, case.batch.extras.action, returns
    loss, _ = jax.jit(case.algorithm.step_loss)(case.weights, steps)
    errors = [error for env in range(4) for error in case.errors(env, 0, 9, case.weights)]
    np.testing.assert_allclose(loss, np.mean(errors), rtol=1e-4)


def test_learning_waits_and_the_target_is_copied_with_its_mixer_on_schedule():
    options = {"learning_starts": 72, "gradient_steps": 2, "target_every": 6, "batch_size": 4}
    learner = games.make_learner(games.Walk(), QmixConfig, **SMALL | options, steps=3600)
    states, update = [jax.jit(learner.init)(jax.random.key(0))], jax.jit(learner.update)
    for _ in range(4):
        states.append(update(states[-1])[0])

    def moved(tree_of):
        return [
            [not jax.tree.all(jax.tree.map(np.array_equal, a[part], b[part])) for part in a]
            for a, b in zip(map(tree_of, states), map(tree_of, states[1:]), strict=False)
        ]

    no, both = [False, False], [True, True]
    assert moved(lambda state: state.params.weights) == [no, both, both, both]
    assert moved(lambda state: state.algorithm.target) == [no, no, both, no]
    np.testing.assert_allclose([s.params.epsilon for s in states], 1 - 0.095 * np.arange(5), 1e-5)


def test_each_agent_explores_alone_among_its_legal_actions_and_never_in_a_test():
    case = Case(IqlConfig)
    _, step = case.learner.task.env.reset(jax.random.key(0))
    step = step._replace(action_mask=step.action_mask.at[1].set(False))  # which has a fallback
    seen = jax.tree.map(lambda x: jnp.repeat(x[None], 6000, axis=0), observe(step))
    params = case.state.params._replace(epsilon=jnp.float32(0.6))
    keys = jax.random.split(jax.random.key(1), 6000)
    played, best = (np.asarray(case.team.act(params, (), seen, keys, greedy=g)[1]) for g in (0, 1))
    assert (best == best[0]).all()
    assert (played[:, 1] == 0).all()
    np.testing.assert_allclose(np.bincount(played[:, 0]) / 6000, [0.15] * 3 + [0.55], atol=0.02)
    np.testing.assert_allclose(
        np.sort(np.bincount(played[:, 2])) / 6000, [0.2, 0.2, 0.6], atol=0.02
    )
    assert (played != best)[:, [0, 2]].all(axis=1).mean() == pytest.approx(0.45 * 0.4, abs=0.02)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_more_games_do_not_mean_fewer_gradient_steps_for_each_game_step(preset):
    usual = VdnConfig(preset=preset)
    wide = VdnConfig(preset=preset, n_envs=8 * usual.n_envs)
    assert (wide.gradient_steps, wide.target_every) == (
        8 * usual.gradient_steps,
        usual.target_every,
    )


@pytest.mark.parametrize("config", [IqlConfig, VdnConfig, QmixConfig])
def test_jaxmarls_overcooked_scripts_alone_have_no_double_q(config):
    pytest.importorskip("jaxmarl")
    envs = "overcooked/cramped_room", "mpe/simple_spread"
    assert [config(preset="paper", env=env).double_q for env in envs] == [False, True]


@pytest.mark.parametrize(("n_envs", "batch_size"), [(6, 4), (3, 6), (5, 3)])
def test_the_buffer_keeps_the_newest_and_samples_them_evenly(n_envs, batch_size):
    def numbered(write):
        return jnp.arange(n_envs * 2).reshape(n_envs, 2, 1) + 1 + 100 * write

    buffer = replay.empty_buffer(numbered(0), slots=6)
    for write in range(5):
        buffer, in_use = replay.store(buffer, numbered(write), write)
        env, slot = replay.sample_indices(jax.random.key(write), n_envs, in_use, 6000, batch_size)
        drawn, counts = np.unique(
            replay.gather(buffer, env.ravel(), slot.ravel(), numbered(0)), return_counts=True
        )
        kept = [numbered(old).ravel() for old in range(max(0, write - 2), write + 1)]
        np.testing.assert_array_equal(drawn, np.concatenate(kept))
        np.testing.assert_allclose(counts, counts.mean(), rtol=0.2)


@slow
@pytest.mark.parametrize(
    ("config", "game", "options"),
    [
        (
            IqlConfig,
            games.Quiz("mixed", "multi_discrete"),
            {"cnn_layers": "4x2x2", "dueling": True},
        ),
        (PqnConfig, games.Quiz("image", "multi_binary", contrary=True), {"cnn_padding": True}),
        (QmixConfig, games.Quiz("entities", delay=2), {"gru_layers": 1, "gradient_steps": 4}),
        (PqnConfig, games.Quiz(delay=2), {"gru_layers": 1, "mixer": "none", "minibatches": 2}),
    ],
)
def test_any_observation_and_any_discrete_action_are_learnt(config, game, options):
    sizes = {"n_envs": 16, "rollout": 6, "width": 16, "steps": 3e4, "lr": 5e-3}
    team = {"team_reward": config is not IqlConfig and "mixer" not in options}
    learner = games.make_learner(game, config, **sizes | team | options)
    assert games.quiz_score(learner, games.train(learner)[0].params) > 0.95


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (IqlConfig, {"env_options": "continuous_actions=true"}, "iql .* continuous actions"),
        (QmixConfig, {"env": "tests.learners.games:Quiz"}, "qmix needs one reward.*--team-reward"),
        (VdnConfig, {"env": "pong", "env_options": "n_agents=2"}, "vdn learns for one team"),
        (VdnConfig, {"buffer_size": 2e9}, r"needs about \d.* Lower --buffer-size"),
        (VdnConfig, {"mixer_width": 4}, "no option mixer_width"),
        (PqnConfig, {"mixer_width": 4}, "--mixer-width has no use with --mixer sum"),
        (PqnConfig, {"chunk": 4}, "--chunk has no use"),
        (PqnConfig, {"minibatches": 7}, "--minibatches 7 does not divide"),
        (QmixConfig, {"chunk": 7}, "--chunk 7 does not divide"),
        (QmixConfig, {"chunk": 1, "td_lambda": 0.5}, "--td-lambda has no use"),
        (PqnConfig, {"shaping": 0.2}, "has no shaped reward"),
    ],
)
def test_refusals(config, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(config(**options, out=tmp_path / "run"), quiet=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("config", [IqlConfig, QmixConfig, PqnConfig])
@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize(
    "options", [{}, {"gru_layers": 1}, {"gru_layers": 0, "n_envs": 7, "rollout": 9}]
)
def test_a_preset_gives_way_to_the_options_given_and_survives_saving(config, preset, options):
    for env in ("mpe/simple_spread", "switch"):
        made = config(preset=preset, env=env, **options)
        assert options.items() <= made.as_json().items()
        assert config(**made.as_json()) == made
        assert made.make_learner(Split()).algorithm.config.chunk == made.chunk


@pytest.mark.parametrize("method", [IqlConfig, PqnConfig])
@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_no_agent_is_told_its_position_on_the_levers(method, preset):
    assert not method(env="levers", preset=preset).agent_id
