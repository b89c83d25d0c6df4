"""The first rows of every method that is an actor and a `learn`."""

from jaxmarl_port.core.config import Config
from jaxmarl_port.options.presets import Table, when
from jaxmarl_port.tasks.options import TaskOptions


def in_the_academy(config: TaskOptions) -> bool:
    return (config.task.spec.scenario or "").startswith("academy")


def _outnumbered(config: TaskOptions) -> bool:
    return "_vs_" in (config.task.spec.scenario or "")


ACTING: Table = (
    *Config.preset_rows,
    when().use(steps=1e6, n_envs=32, rollout=32, team_reward=False, greedy=True),
    when(on_host=True).use(eval_episodes=16, final_episodes=100),
    when(family="football").use(eval_episodes=2, final_episodes=8),
    when(in_the_academy, family="football").use(eval_episodes=16, final_episodes=100),
    when(family="pong").use(eval_episodes=50, final_episodes=100),
    when(family="pong", needs_seats=True).give_the_game(n_agents=2),
    when(family="rware").use(steps=2e7, eval_episodes=32, final_episodes=1000),
    when(preset="fast", family="rware").give_the_game(one_hot=True),
    when(family="lbf").use(steps=2e7, eval_episodes=128, final_episodes=2000),
    when(family="atari").use(eval_episodes=4, final_episodes=16),
    when(family="hanabi").use(eval_episodes=256, final_episodes=5000),
    when(preset="paper", family="hanabi", scenario="full").give_the_game(knowledge="beliefs"),
    when(family="smax").use(eval_episodes=64, final_episodes=512),
    when(_outnumbered, family="smax").use(steps=3e6),
    when(family="overcooked").use(eval_episodes=16, final_episodes=128),
)
