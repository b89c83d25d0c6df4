"""--keep best never chooses on the data that gives the final score."""

import jax
import numpy as np
import pytest

from jaxmarl_envs import register
from jaxmarl_envs.matrix import MatrixGame
from jaxmarl_port import DialConfig, DmcConfig, IppoConfig, Split, evaluate, train
from jaxmarl_port.learners.dmc import evaluation
from jaxmarl_port.storage.metrics import read_metrics
from tests.idx import write_digits


class Misleading(MatrixGame):
    """Whatever a team gains in training, it loses on the held-out game."""

    PAYOFF = np.add.outer(np.arange(3), np.arange(3))

    def __init__(self):
        super().__init__(self.PAYOFF)

    def for_evaluation(self):
        return MatrixGame(-self.PAYOFF)


def test_the_best_weights_are_chosen_in_training_and_scored_on_the_held_out_game(tmp_path):
    register("misleading", Misleading)
    sizes = {"n_envs": 32, "rollout": 1, "epochs": 1, "minibatches": 1, "width": 4, "layers": 1}
    sizes |= {"steps": 32 * 30, "eval_every": 1, "eval_episodes": 64, "final_episodes": 64}
    options = {"env": "misleading", "greedy": False, "keep": "best", "sweep": "lr=0.05,0.1"}
    run = train(IppoConfig(seeds=1, n_devices=1, out=tmp_path, **sizes | options), quiet=True)
    assert read_metrics(tmp_path / "metrics.csv")["eval_return"].max() > -3
    assert run.summary["best"]["final"]["eval_return"] == pytest.approx([-4, -4], abs=0.1)
    assert evaluate(tmp_path, checkpoint="best")["final"] == run.summary["best"]["final"]


@pytest.mark.parametrize("method", [DialConfig, IppoConfig])
def test_mnist_is_chosen_on_its_training_images(method, tmp_path):
    config = method(env="mnist/multi_step", env_options=f"data={write_digits(tmp_path)}")
    choosing = config.for_choosing()

    def first_pixel(game):
        return game.reset(jax.random.key(0))[1].obs.min()

    assert config.holds_out
    assert first_pixel(choosing.task.eval_env) <= 10 < 100 < first_pixel(config.task.eval_env)
    assert not method().holds_out


def test_doudizhu_is_chosen_on_other_deals_than_the_summarys(monkeypatch):
    class DealtError(Exception):
        pass

    def stop(player, opponents, deals, keys):
        raise DealtError(set(map(bytes, np.asarray(deals))))

    def deals_of(config):
        learner, key = config.make_learner(Split()), jax.random.key(0)
        with pytest.raises(DealtError) as dealt:
            learner.evaluate(jax.eval_shape(learner.init, key).params, key, np.arange(2000))
        return dealt.value.args[0]

    monkeypatch.setattr(evaluation, "play_both_sides", stop)
    config = DmcConfig(tables=2, width=2, layers=1)
    assert config.holds_out
    assert len(deals_of(config) | deals_of(config.for_choosing())) == 4000
