"""A mixer of one's own, state beside PPO's and the replay buffer, and the examples of them."""

import csv
import json
import runpy
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port import (
    PPO,
    Algorithm,
    HtsConfig,
    InputError,
    IqlConfig,
    MmdConfig,
    Observation,
    PqnConfig,
    ReplayBuffer,
    ReplayConfig,
    VdnConfig,
    train,
)
from jaxmarl_port.acting.seats import RandomPlay
from jaxmarl_port.cli import main
from jaxmarl_port.learners.actor_critic.mmd import MMD
from tests.learners import games
from tests.learners.test_conformance import ACTOR_CRITIC, COMMON, arrays, assert_close
from tests.processes import ROOT

EXAMPLES = ROOT / "examples"
SMALL = {"n_envs": 4, "rollout": 6, "width": 8, "steps": 48}


def with_mixer(base, function):
    class Mixer(nn.Module):
        @nn.compact
        def __call__(self, inputs):
            return function(inputs)

    @dataclass(frozen=True, kw_only=True)
    class Mixed(base):
        def make_mixer(self, spec):
            return Mixer()

    return Mixed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "options"), [(VdnConfig, {"learning_starts": 0, "batch_size": 4}), (PqnConfig, {})]
)
def test_a_mixer_that_adds_up_the_chosen_q_values_is_vdn(base, options):
    own = with_mixer(base, lambda x: (x.q * x.action).sum(axis=(1, 2)))
    learners = (games.make_learner(games.Walk(), x, **SMALL | options) for x in (own, base))
    (ours, our_metrics), (plain, metrics) = map(games.train, learners)
    pairs = (ours.params.weights["agent"], our_metrics), (plain.params.weights["agent"], metrics)
    jax.tree.map(lambda *both: np.testing.assert_allclose(*both, 1e-3, 1e-5), *pairs)


def test_a_mixer_sees_the_best_legal_value_and_nothing_of_a_frozen_seat():
    given = []
    config = with_mixer(VdnConfig, lambda x: given.append(x) or x.value.sum(axis=1))
    team = games.make_learner(games.Walk(), config, **SMALL).algorithm.team
    step = jax.tree.map(lambda x: x[None, None], games.Walk().reset(jax.random.key(0))[1])
    frozen = np.array([[[True, False, False]]])
    seen = Observation(step.obs, step.global_state, step.action_mask, ~frozen, frozen=frozen)
    q, action = np.arange(12.0).reshape(1, 1, 3, 1, 4), np.array([3, 1, 0]).reshape(1, 1, 3, 1)
    assert team.value({"mixer": {}}, q, action, seen).item() == 5 + 8
    (inputs,) = given
    np.testing.assert_array_equal(inputs.best_value, [[0, 7, 10]])  # the last of all is illegal
    np.testing.assert_array_equal(inputs.q[0], [[0] * 4, [4, 5, 6, 7], [8, 9, 10, 11]])
    np.testing.assert_array_equal(inputs.action[0], np.eye(4)[[3, 1, 0]])
    np.testing.assert_array_equal(inputs.state, step.global_state[0])


@pytest.mark.parametrize(
    ("base", "options", "words"),
    [
        (IqlConfig, {}, "Subclass VdnConfig"),
        (PqnConfig, {"mixer": "qmix"}, "--mixer has no use with a mixer of your own"),
        (VdnConfig, {}, r"one value for each row, \[N\]. For \d+ rows of 3 agents"),
    ],
)
def test_a_mixer_that_cannot_serve_is_refused(base, options, words, tmp_path):
    config = with_mixer(base, lambda x: x.value)(**SMALL | options, seeds=1, out=tmp_path / "run")
    with pytest.raises(InputError, match=words):
        train(config, quiet=True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("base", "algorithm", "options"),
    [
        (HtsConfig, PPO, {"delayed_gradient": True}),
        pytest.param(MmdConfig, MMD, {}, marks=pytest.mark.slow),
    ],
)
def test_ones_own_state_and_learn_serve_under_a_delayed_gradient_and_in_mmd(
    base, algorithm, options
):
    class Counting(algorithm):
        def init(self, key):
            return super().init(key)._replace(own=jnp.int32(0))

        def learn(self, state, batch, key):
            return super().learn(state._replace(own=state.own + 1), batch, key)

    @dataclass(frozen=True, kw_only=True)
    class Counted(base):
        def make_algorithm(self, spec, split):
            return Counting(self, spec, split)

    options = SMALL | options | {"epochs": 1, "minibatches": 1}
    assert games.train(games.make_learner(games.Walk(), Counted, **options))[0].algorithm.own == 2


class Remembered(NamedTuple):
    params: Any
    updates: Any
    buffer: Any

    divided = ("buffer",)


class Remembering(Algorithm):
    def __init__(self, config, spec, split):
        self.actor = RandomPlay(spec.action_space)
        self.replay = ReplayBuffer(config, self.actor, split)

    def init(self, key):
        return Remembered((), jnp.int32(0), self.replay.empty(()))

    def learn(self, state, batch, key):
        filled = self.replay.add(state.buffer, batch, state.updates)
        drawn = jax.vmap(filled.read)(filled.draw(key))
        metrics = {"drawn": drawn, "played": batch, "has_started": filled.has_started}
        return Remembered((), state.updates + 1, filled.contents), metrics


@dataclass(frozen=True, kw_only=True)
class RememberingConfig(ReplayConfig):
    method = "remembering"

    def make_algorithm(self, spec, split):
        return Remembering(self, spec, split)


def test_by_default_the_buffer_gives_whole_steps_of_the_latest_rollouts():
    def steps(batch):
        parts = batch.observation.obs, batch.next_observation.obs, batch.action[..., None]
        return set(map(bytes, np.concatenate(parts, axis=-1).reshape(-1, 3 * 7)))

    sizes = {"buffer_size": 40, "batch_size": 64, "gradient_steps": 10, "learning_starts": 48}
    learner = games.make_learner(games.Walk(), RememberingConfig, n_envs=4, rollout=6, **sizes)
    state, update, played = learner.init(jax.random.key(0)), jax.jit(learner.update), []
    for number in range(4):
        state, metrics = update(state)
        played.append(steps(metrics["played"]))
        assert metrics["drawn"].reward.shape == (10, 64, 3)
        assert steps(metrics["drawn"]) == set().union(*played[-2:])
        assert metrics["has_started"] == (number > 0)


@pytest.mark.parametrize(("name", "most"), [("qplex.py", 59), ("distillation.py", 49)])
def test_the_examples_are_short(name, most):
    assert len((EXAMPLES / name).read_text().splitlines()) <= most


@pytest.mark.slow
def test_distillation_pays_more_for_what_it_has_not_seen(monkeypatch):
    config = runpy.run_path(str(EXAMPLES / "distillation.py"))["DistillationConfig"]
    learner = games.make_learner(games.Walk(), config, **SMALL, curiosity=0.5)
    monkeypatch.setattr(PPO, "learn", lambda _, state, batch, key: (state, {"paid": batch.reward}))
    run, batch = jax.jit(lambda key: learner.collect(learner.init(key)))(jax.random.key(0))
    state, learn = run.algorithm_state, jax.jit(learner.algorithm.learn)
    for _ in range(200):
        state, _ = learn(state, batch, None)
    seen = batch.next_observation
    strange = batch._replace(next_observation=seen._replace(obs=seen.obs.at[0, 0, 0].set(-2)))
    bonus = np.ravel(learn(state, strange, None)[1]["paid"] - batch.reward)
    assert bonus.mean() == pytest.approx(0.5, rel=1e-3)
    assert bonus[0] > 10 * bonus[1:].max()


@pytest.mark.learning
def test_distillations_predictor_learns_and_gets_resuming_and_devices(lab):
    config = runpy.run_path(str(EXAMPLES / "distillation.py"))["DistillationConfig"]

    def run(out, updates, **options):
        options = COMMON | ACTOR_CRITIC | {"seeds": 1, "steps": 40 * updates} | options
        return train(config(**options, out=out), quiet=True)

    plain, _ = run("plain", 20), run("resumed", 10)
    np.testing.assert_equal(arrays(run("resumed", 20, resume=True)), arrays(plain))
    assert_close(run("split", 20, n_devices=2), plain)
    novelty = [float(row["novelty"]) for row in read_rows("plain/metrics.csv")]
    assert novelty[-1] < novelty[0] / 5


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.slow
@pytest.mark.optimised
def test_in_a_tuned_study_qplex_earns_the_optimum_where_qmix_does_not(lab):
    for name in ("qplex.py", "distillation.py", "new_methods.toml"):
        shutil.copy(EXAMPLES / name, name)
    assert main(Path("new_methods.toml").read_text().splitlines()[0].split()[2:]) == 0
    runs = {x.parts[2]: x.parent for x in Path("runs/new").glob("*/matrix/*/summary.json")}
    scores = {k: json.loads((x / "summary.json").read_text())["final"] for k, x in runs.items()}
    assert scores["QPLEX"]["eval_return"] == [8] * 5
    assert max(scores["qmix"]["eval_return"]) < 8
    assert "novelty" in read_rows(runs["MAPPO with RND"] / "metrics.csv")[-1]
    assert len(json.loads(Path("runs/new/tuning.json").read_text())) == 3
