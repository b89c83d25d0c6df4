"""`--preset fast`: tuned values for the options that a run leaves out, by game."""

from typing import Any

from jaxmarl_port.learners.actor_critic.papers import PARTICLE_GAMES
from jaxmarl_port.tasks.options import TaskOptions

_FAST = {
    "n_envs": 64,
    "rollout": 25,
    "epochs": 2,
    "minibatches": 4,
    "gru_layers": 0,
    "layer_norm": False,
    "input_norm": False,
    "lr": 3e-3,
    "anneal_to": 0.1,
    "max_grad_norm": 0.5,
    "mask_dead": "policy",
    "eval_every": 25,
}
# Any landmark is about ten steps away, and looking further only adds noise.
_FAST_PARTICLES = {"gamma": 0.85, "gae_lambda": 0.6, "lr": 6e-3, "entropy": 0.005}
# Greedy agents with one network and one view would always act alike, which can deadlock a game.
_FAST_OTHERS = {"agent_id": True}
# A step on the host is dear, so updates are small and each rollout is used more.
_FAST_HOST = {"n_envs": 16, "rollout": 64, "epochs": 4, "lr": 1e-3, "greedy": False}
# A waiting player is in no loss. Self-play needs entropy to keep meeting weak moves.
_FAST_TURNS = {"mask_dead": "all", "entropy": 0.3, "lr": 3e-3, "greedy": True}
_FAST_TURNS |= {"eval_episodes": 64, "final_episodes": 500}  # as a win rate is noisy
# One pass through the small network of Mnih et al. 2016 serves actor and critic.
_FAST_PIXELS = {
    "critic": "local",
    "shared_trunk": True,
    "cnn_layers": "16x8x4,32x4x2",
    "layers": 1,
    "width": 128,
    "value_weight": 0.5,
}
_FAST_PONG: dict[str, Any] = {
    "agent_id": False,
    "greedy": False,  # the likeliest actions can rally until a round is drawn, at 10,000 steps
    "n_envs": 128,  # a step on the host costs about the same for any number of games
    "rollout": 32,
    "epochs": 4,
    "gamma": 0.98,
    "entropy": 0.03,  # with less, even sampled rallies grow long
    "eval_every": 50,
}
# The ball is two pixels wide, so inputs are standardised. Patches that do not overlap are cheap.
_FAST_PONG_FRAMES = {"standardize_inputs": True, "cnn_layers": "16x4x4,16x3x2", "width": 64}
_FAST_PONG_FRAMES |= {"n_envs": 32, "epochs": 2, "lr": 1e-3, "gae_lambda": 0.9, "eval_every": 100}
# Agents that knew their position in the team could share out the levers without a word.
_FAST_TALK = {"agent_id": False, "width": 32, "layers": 1, "steps": 2e6}
# Near a uniform policy the levers give no gradient, so it starts far off and is not drawn back.
_FAST_LEVERS = {"n_envs": 2048, "rollout": 1, "epochs": 1, "minibatches": 2, "lr": 1e-2}
_FAST_LEVERS |= {"gain": 1.0, "entropy": 0.0}
_FAST_LEVERS |= {"greedy": False}  # a silent team's best policy is random
# With little entropy, cars learn never to brake before they have anything to hear.
_FAST_JUNCTION = {"n_envs": 128, "rollout": 20, "gamma": 0.8, "gae_lambda": 0.7, "entropy": 0.05}
_FAST_BY_FAMILY: dict[str, dict[str, Any]] = {
    "football": _FAST_HOST | {"epochs": 3, "minibatches": 8, "lr": 2e-3, "entropy": 0.003},
    "pong": _FAST_PONG,
    "matrix": {"steps": 2e5, "rollout": 8, "eval_every": 20},
    "smax": {"rollout": 64, "standardize_inputs": True, "entropy": 0.003, "eval_every": 10},
    "overcooked": {"encoder": "mlp", "n_envs": 32, "rollout": 128, "epochs": 4, "lr": 1e-3}
    | {"greedy": False, "eval_every": 10},
    "levers": _FAST_TALK | _FAST_LEVERS,
    "traffic_junction": _FAST_TALK | _FAST_JUNCTION,
}
FAST_MAT = {"activation": "gelu", "lr": 1e-3}

_PIXEL_FAMILIES = ("football", "atari", "pong")
BY_GAME = {*_FAST_PARTICLES, *_FAST_OTHERS, *_FAST_HOST, *_FAST_PIXELS, *_FAST_PONG, "minibatches"}
BY_GAME |= {name for row in _FAST_BY_FAMILY.values() for name in row}
BY_GAME |= {*_FAST_TURNS, *_FAST_PONG_FRAMES}


def fast(config: TaskOptions) -> dict[str, Any]:
    if config.env in PARTICLE_GAMES:
        return _FAST | _FAST_PARTICLES
    task = config.task
    place = _FAST_BY_FAMILY.get(task.spec.family or "", _FAST_HOST if task.spec.on_host else {})
    place = place | (_FAST_TURNS if task.spec.takes_turns else {})
    if task.spec.has_pixels:
        place = place | _FAST_PIXELS | (_FAST_PONG_FRAMES if task.spec.family == "pong" else {})
    return _FAST | _FAST_OTHERS | place


def former_fast(config: TaskOptions) -> dict[str, Any] | None:
    """Earlier releases knew host games and screens by name, and had one row for all of Pong."""
    common = _FAST | _FAST_OTHERS | {"gae_lambda": 0.95}
    family = config.env.partition("/")[0]
    if family == "pong" and config.task.spec.has_pixels:
        return common | _FAST_PONG | _FAST_PIXELS | {"eval_episodes": 50, "final_episodes": 100}
    if config.env in PARTICLE_GAMES or family in _PIXEL_FAMILIES:
        return None
    is_host = family in ("gymnasium", "pettingzoo")
    of_host = _FAST_HOST | {"eval_episodes": 16, "final_episodes": 100}
    return common | (of_host if is_host else {})
