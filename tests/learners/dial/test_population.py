import chex
import jax
import numpy as np
import pytest

from jaxmarl_port import DialConfig, InputError, train
from jaxmarl_port.learners.dial.population import select, teams_of
from jaxmarl_port.xla.platforms import VMAP_SWITCH
from tests.learners.dial.teams import keys, random_state, small
from tests.processes import DIAL, run

TINY = {"preset": "fast", "width": 8, "batch_size": 16, "population": 3, "select_every": 2}


def team(teams, number):
    return jax.tree.map(lambda x: x[number], teams)


def learnt(state):
    return state.params, state.target_weights, state.optimizer


@pytest.mark.parametrize(
    ("fitness", "survivors"),
    [([0.1, 0.9, -0.5, 0.3], [1, 3, 0, 1]), ([0.0, 0.0, 0.0], [0, 1, 0]), ([-2.0, -1.0], [1, 1])],
)
def test_the_best_leads_and_replaces_the_worst_but_for_its_key(fitness, survivors):
    states = [learnt(random_state(small(), seed)) for seed in range(len(fitness))]
    stacked = jax.tree.map(lambda *x: np.stack(x), *states)
    teams = type(random_state(small()))(*stacked, keys(len(fitness)))
    selected = select(teams, np.array(fitness))
    for place, survivor in enumerate(survivors):
        chex.assert_trees_all_equal(learnt(team(selected, place)), states[survivor])
    assert (selected.key == teams.key).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("as_on_a_gpu", "period"), [("0", {}), ("1", {"select_every": 50, "updates": 2})]
)
def test_teams_train_as_they_would_alone_and_are_ranked_by_trials(as_on_a_gpu, period, monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, as_on_a_gpu)
    # Adam would magnify rounding in gradients near zero.
    learner = small(**TINY | period, optimizer="centered")
    together, alone = jax.jit(learner.update), jax.jit(learner.member.update)
    trial_return = jax.jit(learner.trial_return)
    state = jax.jit(learner.init)(jax.random.key(0))
    teams = [team(teams_of(state), number) for number in range(3)]
    for _ in range(2):
        fitness = np.zeros(3)
        for _ in range(2):
            np.testing.assert_allclose(state.fitness, fitness, atol=1e-6)
            key = jax.random.fold_in(state.key, state.params.update)
            state, metrics = together(state)
            teams, each = zip(*map(alone, teams), strict=True)
            fitness += [trial_return(one.params, key) for one in teams]
            chex.assert_trees_all_close(metrics, each[0], atol=1e-5)
        assert len(set(fitness)) > 1
        best, second, _ = np.argsort(-fitness, kind="stable")
        teams = [teams[n]._replace(key=teams[i].key) for i, n in enumerate([best, second, best])]
        for place, expected in enumerate(teams):
            found = team(teams_of(state), place)
            chex.assert_trees_all_close(learnt(found), learnt(expected), atol=1e-5)


@pytest.mark.slow
def test_a_population_resumes_exactly_between_selections_and_can_start_a_single_team(tmp_path):
    sizes = TINY | {"seeds": 1, "eval_every": 1, "final_episodes": 64, "schedule_updates": 6}
    whole = train(DialConfig(**sizes, updates=6, out=tmp_path / "whole"), quiet=True)
    for updates in (3, 6):
        train(DialConfig(**sizes, updates=updates, out=tmp_path / "cut", resume=True), quiet=True)
    metrics = [(tmp_path / name / "metrics.csv").read_text() for name in ("whole", "cut")]
    assert metrics[0] == metrics[1]

    frozen = ["--preset", "fast", "--width", 8, "--seeds", 1, "--lr", 0, "--updates", 1]
    result = run(*DIAL, *frozen, "--init-from", tmp_path / "whole", "--out", tmp_path / "single")
    assert result.returncode == 0, result.stderr
    (line,) = [line for line in result.stdout.splitlines() if line.startswith("exact_return")]
    assert float(line.split()[1]) == round(whole.summary["final"]["exact_return"][0], 3)


def test_a_trial_has_no_exploration_and_no_noise():
    calm, wild = (small(**TINY, epsilon=x, noise=50 * x) for x in (0, 1))
    # Many random teams, as one may never tell, and so get 0 whatever it hears.
    shapes, rng = random_state(calm.member).params, np.random.default_rng(0)
    teams = jax.tree.map(lambda x: rng.normal(size=(32, *x.shape)).astype(x.dtype), shapes)
    returns = [jax.jit(jax.vmap(each.trial_return))(teams, keys(32)) for each in (calm, wild)]
    np.testing.assert_array_equal(*returns)
    assert len(set(returns[0].tolist())) > 1


def test_every_team_and_its_trials_count_towards_the_steps():
    config = DialConfig(population=3, batch_size=32, max_steps=6)
    assert config.steps_per_update == 3 * (32 + 16) * 6


def test_a_single_team_refuses_selection():
    with pytest.raises(InputError, match="--select-every needs --population"):
        DialConfig(select_every=100).as_json()
