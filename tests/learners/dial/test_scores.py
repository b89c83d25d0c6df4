import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_port.learners.dial.rollout import episode_return, play
from tests.learners.dial.teams import keys, random_state, small


def test_only_riddles_with_few_enough_schedules_are_scored_exactly():
    games = [{"n_agents": 4}, {"n_agents": 5}, {"max_steps": 13}, {"env": "digits"}]
    scorers = [small(**game).staged_evaluation().score_exactly for game in games]
    assert [scorer is not None for scorer in scorers] == [True] + [False] * 3


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"algo": "rial", "message_bits": 2}, marks=pytest.mark.slow),
        pytest.param({"algo": "rial", "channel": "broadcast"}, marks=pytest.mark.slow),
        pytest.param({"share_params": False, "message_bits": 2}, marks=pytest.mark.slow),
        pytest.param({"vocabulary": 3, "message_length": 2}, marks=pytest.mark.slow),
        pytest.param({"algo": "nocomm", "batch_norm": True}, marks=pytest.mark.slow),
    ],
)
def test_the_exact_return_is_that_of_real_episodes_on_every_schedule(options):
    learner = small(max_steps=4, **options)
    scoring, totals = learner.staged_evaluation(), []
    prepare = jax.jit(scoring.prepare)
    test = jax.jit(lambda w, s: play(learner.test_team, w, keys(1024), statistics=s)[0])
    for seed in range(24):
        trained = prepare(random_state(learner, seed).params)
        played = test(*trained)
        # A finished game stands still, so each beginning of a schedule counts for all its endings.
        occupants = np.where(played.live[..., 0], played.state.occupant, -1).T
        schedules, first = np.unique(occupants, axis=0, return_index=True)
        endings = 3 ** (schedules == -1).sum(axis=1)
        assert endings.sum() == 3**4
        totals.append(float(episode_return(played)[first] @ endings))
        assert scoring.score_exactly(trained)["exact_return"] == pytest.approx(totals[-1] / 36)
    assert len(set(totals)) > 3


def test_no_episode_scores_above_the_oracle():
    learner = small(batch_norm=False)
    params = random_state(learner).params
    scores = jax.jit(learner.evaluate)(params, jax.random.key(0), jnp.arange(4096))
    assert scores["normalized_return"].max() == 1
    oracles = (1 - scores["normalized_return"]) * 540 / 729 + scores["eval_return"]
    np.testing.assert_allclose(oracles, oracles > 0.5, atol=1e-6)
    assert oracles.mean() == pytest.approx(540 / 729, abs=0.02)
    assert set(np.unique(scores["episode_length"])) <= set(range(1, 7))


@pytest.mark.parametrize(("oracle", "is_shown"), [(0.5, True), (0.0, False), (-2.0, False)])
def test_only_a_positive_oracle_normalises_the_return(oracle, is_shown):
    learner, key = small(), jax.random.key(0)
    learner.game.oracle_return = oracle
    scores = jax.eval_shape(lambda: learner.evaluate(learner.init(key).params, key, jnp.arange(2)))
    assert ("normalized_return" in scores) == is_shown


def test_calibrating_once_gives_the_scores_of_calibrating_for_each_batch():
    learner, key, episodes = small(batch_norm=True), jax.random.key(0), jnp.arange(256)
    staged, means = learner.staged_evaluation(), set()
    evaluate, prepare, test = map(jax.jit, (learner.evaluate, staged.prepare, staged.evaluate))
    for seed in range(24):
        params = random_state(learner, seed).params
        whole = evaluate(params, key, episodes)
        jax.tree.map(np.testing.assert_array_equal, test(prepare(params), key, episodes), whole)
        means.add(float(whole["eval_return"].mean()))
    assert len(means) > 3
