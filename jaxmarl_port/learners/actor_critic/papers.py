"""`--preset paper`: the authors' experiments, as values for the options that a run leaves out."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gymnasium.spaces import Box

from jaxmarl_envs.host.football.scenarios import SCENARIOS
from jaxmarl_port.tasks.env_options import read_env_options
from jaxmarl_port.tasks.options import TaskOptions

Values = dict[str, Any]

# From the training scripts of Yu et al. 2022.
_MAPPO: dict[str, Any] = {"gru_layers": 1, "value_clip": 0.2, "epochs": 15}
_PARTICLES = {"n_envs": 128, "rollout": 25, "minibatches": 1, "proper_time_limits": False}
PARTICLE_GAMES: dict[str, dict[str, Any]] = {
    "mpe/simple_spread": {"steps": 20e6, "epochs": 10, "activation": "tanh"},
    "mpe/simple_reference": {"steps": 3e6},
    "mpe/simple_speaker_listener": {"steps": 2e6, "share_params": False},
}
_FOOTBALL = {
    "steps": 25e6,
    "n_envs": 50,
    "rollout": 200,
    "chunk": 10,
    "minibatches": 2,
    "lr": 5e-4,
}
_FOOTBALL_RULES = {"team_reward": True, "critic": "local", "proper_time_limits": False}
_LONG_FOOTBALL = {"steps": 50e6, "rollout": 1000}
_LONG_SCENARIOS = ("football/academy_corner", "football/academy_counterattack_hard")
_PLAYERS = {
    "football/academy_3_vs_1_with_keeper": 3,
    "football/academy_counterattack_easy": 4,
    "football/academy_counterattack_hard": 4,
    "football/academy_corner": 10,
    "football/academy_pass_and_shoot_with_keeper": 2,
    "football/academy_run_pass_and_shoot_with_keeper": 2,
}

# From the training scripts of Liu et al. 2020. The trunk is the Nature CNN.
_HTS = {
    "steps": 5e6,
    "n_envs": 16,
    "rollout": 128,
    "epochs": 2,
    "minibatches": 8,
    "lr": 3.43e-4,
    "anneal_to": 0.0,
    "max_grad_norm": 0.64,
    "gamma": 0.993,
    "clip": 0.08,
    "value_clip": 0.08,
    "entropy": 0.003,
    "value_weight": 0.5,
    "value_norm": False,
    "proper_time_limits": False,
    "critic": "local",
    "shared_trunk": True,
    "layers": 0,
    "width": 512,
    "gru_layers": 0,
    "layer_norm": False,
    "input_norm": False,
    "greedy": False,
    "eval_every": 50,
    "lagged_values": True,
}
_ATARI_IN_TRAINING = {"clip_rewards": True, "episodic_life": True}

# From the settings files of JaxMARL 0.2.0.
_JAXMARL = {
    "epochs": 4,
    "minibatches": 4,
    "anneal_to": 0.0,
    "value_weight": 0.5,
    "value_norm": False,
}
_JAXMARL |= {"layer_norm": False, "input_norm": False, "proper_time_limits": False, "huber": 1e9}
_JAXMARL_SMAX: dict[str, Any] = _JAXMARL | {
    "steps": 1e7,
    "n_envs": 128,
    "rollout": 128,
    "max_grad_norm": 0.25,
    "width": 128,
    "layers": 1,
    "gru_layers": 1,
    "head_layers": 1,
    "mask_dead": "none",
    "eval_every": 30,
}
_JAXMARL_OVERCOOKED: dict[str, Any] = _JAXMARL | {
    "steps": 5e6,
    "n_envs": 16,
    "rollout": 128,
    "lr": 2.5e-4,
    "max_grad_norm": 0.5,
    "value_clip": 0.2,
    "encoder": "mlp",
    "activation": "tanh",
    "gru_layers": 0,
    "greedy": False,
    "eval_every": 120,
}

# HARL's defaults, and the settings of Wen et al. 2022 for SMAC's 6h_vs_8z and for football.
_HAPPO = {"steps": 1e7, "n_envs": 20, "rollout": 200, "epochs": 5, "minibatches": 1}
_HAPPO |= {"width": 128, "gru_layers": 0, "lr": 5e-4, "value_clip": 0.2, "eval_every": 25}
_MAT: dict[str, Any] = {"steps": 1e7, "n_envs": 32, "rollout": 100, "epochs": 15}
_MAT |= {"minibatches": 1, "lr": 5e-4, "clip": 0.05, "value_clip": 0.05}
_MAT |= {"activation": "gelu", "eval_every": 25}
_MAT_FOOTBALL = {"n_envs": 20, "rollout": 200, "epochs": 10, "max_grad_norm": 0.5}
# From HARL's tuned settings. Its game reports no time limit, which therefore ends the return.
_HAPPO_FOOTBALL: dict[str, Any] = {"steps": 25e6, "n_envs": 50, "epochs": 15, "minibatches": 2}
_HAPPO_FOOTBALL |= {"width": 64, "anneal_to": 0.0, "proper_time_limits": False}
_HAPPO_SCENARIOS: dict[str, dict[str, Any]] = {
    "football/academy_counterattack_hard": _LONG_FOOTBALL,
    "football/academy_pass_and_shoot_with_keeper": {"gru_layers": 1, "chunk": 10},
    "football/academy_run_pass_and_shoot_with_keeper": {"anneal_to": 1.0},
}
_HARL_PLAYERS = _PLAYERS | {
    "football/academy_corner": 11,
    "football/academy_single_goal_versus_lazy": 11,
}

# Earlier releases' presets left these out.
LATER_ENV_OPTIONS = {"players", "variant", *_ATARI_IN_TRAINING}


class Paper(NamedTuple):
    default: Values  # for any game that its authors did not play
    by_game: dict[str, Values]  # or by family
    football_options: dict[str, Values]  # its --env-options, by engine
    # What depends on more than the game's name: further values, and further --env-options.
    further: Callable[[TaskOptions], tuple[Values, Values]] = lambda config: ({}, {})

    def values(self, config: TaskOptions) -> Values:
        return self._by_name(config.env) | self.further(config)[0]

    def former_values(self, config: TaskOptions, defaults: Values) -> Values:
        """Earlier releases had no further values."""
        former = defaults | self._by_name(config.env)
        return {name: former[name] for name in self.further(config)[0]}

    def env_options(self, config: TaskOptions) -> Values:
        return self.former_env_options(config) | self.further(config)[1]

    def former_env_options(self, config: TaskOptions) -> Values:
        is_football = config.env.startswith("football/")
        return self.football_options.get(config.engine or "gfootball", {}) if is_football else {}

    def _by_name(self, env: str) -> Values:
        return self.by_game.get(env) or self.by_game.get(env.partition("/")[0], self.default)


def _further_of_mappo(config: TaskOptions) -> tuple[Values, Values]:
    env, given = config.env, read_env_options(config.env_options)
    needs_mpe2 = given.get("continuous_actions") or "local_ratio" in given
    if env in PARTICLE_GAMES and given.get("variant", "paper") == "paper" and not needs_mpe2:
        return {"component_ratios": env == "mpe/simple_reference"}, {"variant": "paper"}
    if not env.startswith("football/"):
        return {}, {}
    values: Values = _FOOTBALL_RULES | (_LONG_FOOTBALL if env in _LONG_SCENARIOS else {})
    if given.get("right_players"):  # the sum of both sides' rewards would be zero
        del values["team_reward"]
    has_team = env in _PLAYERS and config.engine != "envpool"
    return values, {"players": _PLAYERS[env]} if has_team else {}


def _further_of_hts(config: TaskOptions) -> tuple[Values, Values]:
    if config.env.startswith("atari/"):
        return {}, _ATARI_IN_TRAINING
    given = read_env_options(config.env_options)
    has_several = given.get("players", 1) != 1 or given.get("right_players")
    return {"share_params": False} if config.env.startswith("football/") and has_several else {}, {}


def _further_of_happo(config: TaskOptions) -> tuple[Values, Values]:
    if not config.env.startswith("football/"):
        return _bounded_deviation(config), {}
    return _HAPPO_FOOTBALL | _HAPPO_SCENARIOS.get(config.env, {}), _whole_team(config)


def _further_of_mat(config: TaskOptions) -> tuple[Values, Values]:
    """In its scripts a flag such as --use_value_active_masks turns that mask off."""
    values: Values = {"proper_time_limits": False}
    if not config.env.startswith("football/"):
        return values | {"mask_dead": "policy", "agent_id": True} | _bounded_deviation(config), {}
    reward = {} if config.engine == "envpool" else {"rewards": "mat"}
    return values | {"mask_dead": "none"}, _whole_team(config) | reward


def _bounded_deviation(config: TaskOptions) -> Values:
    return {"max_std": 0.5} if isinstance(config.task.spec.action_space, Box) else {}


def _whole_team(config: TaskOptions) -> Values:
    """HARL's players, which are also MAT's wherever both played. In a match, all that there are."""
    scenario = config.env.partition("/")[2]
    others = 1 if scenario.startswith("academy") else SCENARIOS[scenario].left
    return {} if config.engine == "envpool" else {"players": _HARL_PLAYERS.get(config.env, others)}


MAPPO = Paper(
    _MAPPO | _FOOTBALL,
    {game: _MAPPO | _PARTICLES | own for game, own in PARTICLE_GAMES.items()}
    | {"smax": _JAXMARL_SMAX | {"lr": 2e-3, "value_clip": 0.2, "entropy": 0.0}}
    | {"overcooked": _JAXMARL_OVERCOOKED},
    {"gfootball": {"observation": "simple115v2", "rewards": "checkpoints"}, "envpool": {}},
    _further_of_mappo,
)
IPPO = MAPPO._replace(
    by_game=MAPPO.by_game
    | {
        "smax": _JAXMARL_SMAX
        | {"lr": 4e-3, "clip": 0.05, "value_clip": 0.05, "shared_trunk": True, "layers": 0}
    }
)
HAPPO = Paper(_HAPPO, {}, MAPPO.football_options, _further_of_happo)
MAT = Paper(_MAT, {"football": _MAT | _MAT_FOOTBALL}, MAPPO.football_options, _further_of_mat)
HTS = Paper(
    _HTS,
    {},
    {"gfootball": {"stacked": True, "rewards": "checkpoints"}, "envpool": {"stacked": True}},
    _further_of_hts,
)
