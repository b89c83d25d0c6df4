"""What a game or a config says of its scores travels in the summary, to the report."""

from dataclasses import dataclass

from jaxmarl_envs import register
from jaxmarl_envs.matrix import MatrixGame
from jaxmarl_port import DialConfig, DmcConfig, MappoConfig, evaluate, train
from jaxmarl_port.report.scales import Scale
from jaxmarl_port.runner.summary import score_facts
from tests.report.runs import compared
from tests.toy import ToyConfig


@dataclass(frozen=True, kw_only=True)
class DeclaringConfig(ToyConfig):
    method = "declaring"
    greedy = False

    @property
    def score_scales(self):
        return {"episode": {"better": "lower", "low": 0}}


class Race(MatrixGame):
    def __init__(self):
        super().__init__([[0, 1], [1, 0]])
        self.score_scales = {"episode_length": {"better": "lower"}}


def test_a_configs_declaration_reaches_the_report_and_eval(tmp_path):
    train(DeclaringConfig(seeds=1, updates=2, out=tmp_path), quiet=True)
    comparison = compared(tmp_path, "episode")[0]
    assert (list(comparison.scales.values()), comparison.plays) == ([Scale("lower", 0)], {False})
    scored = evaluate(tmp_path, method=DeclaringConfig)
    assert (scored["greedy"], list(scored["score_scales"])) == (False, ["episode"])


def test_every_family_says_how_it_plays_and_passes_on_its_games_declaration():
    register("race", Race)
    facts = {"greedy": False, "score_scales": {"episode_length": {"better": "lower"}}}
    assert score_facts(MappoConfig(env="race", greedy=False)) == facts
    configs = DialConfig(), DmcConfig(), ToyConfig()
    assert [score_facts(config)["greedy"] for config in configs] == [True, True, None]
