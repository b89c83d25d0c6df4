"""The same work in other packages from PyPI. Each is imported only in the process that times it."""

import importlib
import random
import threading
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmarl_envs import make
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.from_jaxmarl.games import find_factory
from jaxmarl_port.bench.games import scanned_play
from jaxmarl_port.bench.workload import Workload, timer
from jaxmarl_port.core.learner import Split
from jaxmarl_port.doudizhu.conversion import to_state_dict
from jaxmarl_port.learners.dmc.config import DmcConfig
from jaxmarl_port.runner.seeds import Stream, stream_key

# Our name, then jaxmarl's and mpe2's.
PARTICLE_GAMES = {
    "mpe/simple_spread": ("MPE_simple_spread_v3", "simple_spread_v4"),
    "mpe/simple_reference": ("MPE_simple_reference_v3", "simple_reference_v3"),
    "mpe/simple_speaker_listener": ("MPE_simple_speaker_listener_v4", "simple_speaker_listener_v4"),
    "mpe/simple_tag": ("MPE_simple_tag_v3", "simple_tag_v4"),
}
_ACTOR_MOVES = 1000  # about sixteen games


def jaxmarl_play(name: str, n_games: int, continuous_actions: bool) -> Workload:
    find_factory(PARTICLE_GAMES[name][0])  # imports it without its printing
    kind = "Continuous" if continuous_actions else "Discrete"
    game = importlib.import_module("jaxmarl").make(PARTICLE_GAMES[name][0], action_type=kind)

    def fit(action: Array, space: Any) -> Array:
        return action[:, : space.shape[0]] if continuous_actions else action % space.n

    def step(state: Any, action: Array, keys: Array) -> tuple[Any, Any]:
        by_agent = {
            agent: fit(action[:, index], game.action_space(agent))
            for index, agent in enumerate(game.agents)
        }
        obs, state, reward, done, _ = jax.vmap(game.step)(keys, state, by_agent)
        return state, (obs, reward, done["__all__"])

    ours = make(name, continuous_actions=continuous_actions)
    return scanned_play(ours, n_games, lambda keys: jax.vmap(game.reset)(keys)[1], step)


def mpe2_play(name: str) -> Workload:
    game = importlib.import_module(f"mpe2.{PARTICLE_GAMES[name][1]}").parallel_env()
    choices = {agent: game.action_space(agent).n for agent in game.possible_agents}
    draw = random.Random(0).randrange

    def play_episode() -> float:
        game.reset()
        steps = 0
        while game.agents:
            game.step({agent: draw(n) for agent, n in choices.items()})
            steps += 1
        return steps

    return Workload(timer(play_episode))


def douzero_play(observe: bool) -> Workload:
    engine, draws = importlib.import_module("douzero.env.env"), random.Random(0)

    def act(infoset: Any) -> list[int]:
        if observe:
            engine.get_obs(infoset)
        return draws.choice(infoset.legal_actions)

    def play_game() -> float:
        game = engine.GameEnv(dict.fromkeys(SEATS, SimpleNamespace(act=act)))
        deck = draws.sample(engine.deck, len(engine.deck))
        hands = map(sorted, (deck[:20], deck[20:37], deck[37:], deck[:3]))
        game.card_play_init(dict(zip((*SEATS, "three_landlord_cards"), hands, strict=True)))
        moves = 0
        while not game.game_over:
            game.step()
            moves += 1
        return moves

    return Workload(timer(play_game))


def rlcard_play(observe: bool) -> Workload:
    env = importlib.import_module("rlcard").make("doudizhu", config={"seed": 0})
    engine, start = (env, env.reset) if observe else (env.game, env.game.init_game)
    legal, draws = "legal_actions" if observe else "actions", random.Random(0)

    def play_game() -> float:
        state, moves = start()[0], 0
        while not engine.is_over():
            state = engine.step(draws.choice(list(state[legal])))[0]
            moves += 1
        return moves

    return Workload(timer(play_game))


def douzero_training() -> Workload:
    """In frames. DouZero's own `act` and `learn` take turns, and pay nothing for their queues."""
    torch = importlib.import_module("torch")
    dmc = importlib.import_module("douzero.dmc.dmc")
    utils = importlib.import_module("douzero.dmc.utils")
    torch.set_num_threads(1)
    np.random.seed(0)  # which deals its cards
    utils.log.disabled = True
    flags = importlib.import_module("douzero.dmc").parser.parse_args(["--training_device", "cpu"])
    flags.num_buffers = 1
    buffers = utils.create_buffers(flags, ["cpu"])["cpu"]
    actor, learner = dmc.Model(device="cpu"), dmc.Model(device="cpu")
    # The weights decide how many moves are legal later, so both sides start from the same.
    ours = DmcConfig(preset="paper").make_learner(Split())
    params = jax.jit(lambda: ours.init(stream_key(0, Stream.TRAINING)).params)()
    for seat, name in enumerate(SEATS):
        tensors = to_state_dict(params[name], seat)
        actor.get_model(name).load_state_dict({k: torch.tensor(v) for k, v in tensors.items()})
    queue = SimpleNamespace(get=lambda: 0, put=lambda index: None)

    def act() -> float:
        turns = iter(range(_ACTOR_MOVES))

        def forward(*arguments: Any, **options: Any) -> Any:
            if next(turns, None) is None:
                raise KeyboardInterrupt  # the only way out of their loop
            return actor.forward(*arguments, **options)

        queues = dict.fromkeys(SEATS, queue)
        utils.act(0, "cpu", queues, queues, SimpleNamespace(forward=forward), buffers, flags)
        return _ACTOR_MOVES

    optimizer, lock = utils.create_optimizers(flags, learner)[SEATS[0]], threading.Lock()

    def learn() -> float:
        # The landlord's network is the smallest, so this flatters them a little.
        batch = utils.get_batch(queue, queue, buffers[SEATS[0]], flags, lock)
        dmc.learn(SEATS[0], {}, learner.get_model(SEATS[0]), batch, optimizer, flags, lock)
        return flags.batch_size * flags.unroll_length

    return Workload(lambda seconds: 1 / (1 / timer(act)(seconds) + 1 / timer(learn)(0)))
