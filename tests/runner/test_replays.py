"""`--replay-every`"""

from dataclasses import dataclass

import pytest

from jaxmarl_port import InputError, load_policy, train
from jaxmarl_port.cli import main
from tests.learners.test_conformance import run
from tests.toy import ToyConfig, ToyLearner


class Written(float):
    def replay(self, key, path):
        if path.suffix != ".txt":
            raise InputError("It is text.")
        path.write_text(str(self))


class Replayed(ToyLearner):
    def policy(self, params):
        return Written(params)


@dataclass(frozen=True, kw_only=True)
class ReplayedConfig(ToyConfig):
    def make_learner(self, split):
        return Replayed(self, split)


def test_each_nth_evaluation_and_the_last_show_the_first_seed_that_lives(tmp_path):
    options = {"seeds": 2, "nan_seed": 0, "updates": 15, "eval_every": 2, "final_episodes": 4}
    train(ReplayedConfig(**options, replay_every=3, keep=6, out=tmp_path), quiet=True)
    written = {path.name: float(path.read_text()) for path in (tmp_path / "replays").iterdir()}
    assert written == {
        f"update_{update:010d}.txt": load_policy(tmp_path, seed, checkpoint=checkpoint)
        for update, seed, checkpoint in ((0, 0, 0), (6, 0, 6), (12, 0, 12), (15, 1, "last"))
    }


@pytest.mark.slow
def test_the_last_is_the_episode_that_the_command_writes(tmp_path):
    trained = run("vdn", tmp_path / "run", env="mpe/simple_spread", seeds=1, replay_every=5)
    assert main(["replay", str(trained.folder), "--out", str(tmp_path / "own.gif")]) == 0
    first, last = sorted((trained.folder / "replays").iterdir())
    assert first.read_bytes() != last.read_bytes() == (tmp_path / "own.gif").read_bytes()


def test_a_run_that_cannot_be_replayed_is_refused_before_it_has_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"needs a policy with a method replay"):
        train(ToyConfig(replay_every=1, out=tmp_path / "run"))
    with pytest.raises(InputError, match=r"--replay-every cannot be used\. This game draws no"):
        run("vdn", tmp_path / "run", replay_every=1)
    assert not (tmp_path / "run").exists()
