"""The ways in which other libraries' games give masks, teams, limits and states."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

from jaxmarl_envs import EngineError, InputError, Pool, make
from jaxmarl_envs.host.adapters import foreign
from jaxmarl_envs.host.game import Placement
from jaxmarl_envs.host.notes import say_once
from jaxmarl_envs.host.trial import try_out
from jaxmarl_port import MappoConfig, train

VIEW, SEEN = Box(0, 1, (1,)), np.zeros(1, np.float32)
ONLY = np.eye(3, dtype=np.int8)  # masks that allow one action
PAIR = {"observation_space": Tuple([VIEW] * 2), "action_space": Tuple([Discrete(3)] * 2)}
WALKERS = "pettingzoo/sisl.multiwalker_v10"


@pytest.fixture(autouse=True)
def fresh_process():
    say_once.cache_clear()
    yield
    gymnasium.registry.pop("Mine-v0", None)


def mine(obs=SEEN, info=None, outcome=lambda action: (0.0, False, False), **members):
    """Registers a game that always shows `obs` and `info`, and returns its name."""
    members = {"observation_space": VIEW, "action_space": Discrete(3)} | members
    members["reset"] = lambda self, seed, options: (obs, info or {})
    members["step"] = lambda self, action: (obs, *outcome(action), info or {})
    gymnasium.register("Mine-v0", type("Mine", (gymnasium.Env,), members))
    return "gymnasium/Mine-v0"


def start(game):
    """One game's engine in this process, which is quicker than a worker, and its first report."""
    engine = game.make_engine(Placement(range(1), None, False, False))
    first = engine.reset(np.arange(1), np.zeros(1, np.uint32), afresh=True)
    return lambda action: engine.step(np.arange(1), np.array([action])), first


MASKED = Dict(observation=VIEW, action_mask=MultiBinary(3))


@pytest.mark.parametrize(
    "form",
    [
        {"info": {"action_mask": ONLY[1]}},
        {"obs": {"observation": SEEN, "action_mask": ONLY[1]}, "observation_space": MASKED},
        {"action_masks": lambda self: [False, True, False]},
    ],
)
def test_a_gymnasium_mask_is_found(form):
    game = make(mine(**form))
    step, first = start(game)
    assert first.action_mask.tolist() == step([1]).action_mask.tolist() == [[[0, 1, 0]]]
    # Stored networks read the mask as a part of the observation.
    assert isinstance(game.observation_space, Dict) == ("obs" in form)


@pytest.mark.parametrize(
    "form",
    [
        {"info": {"action_mask": (ONLY[1], ONLY[2])}},
        {"info": {"action_mask": ONLY[1:]}},
        {"info": [{"action_mask": ONLY[1]}, {"action_mask": ONLY[2]}]},
        {
            "obs": [{"observation": SEEN, "action_mask": mask} for mask in ONLY[1:]],
            "observation_space": Tuple([MASKED] * 2),
        },
    ],
)
def test_a_tuple_with_a_reward_for_each_entry_is_a_team_with_masks(form):
    def pay(action):
        assert action == (1, 2)
        return [10 * own for own in action], False, False

    step, first = start(make(mine(**PAIR | {"obs": (SEEN, SEEN)} | form, outcome=pay)))
    assert first.action_mask.tolist() == [ONLY[1:].tolist()]
    assert step([1, 2]).reward.tolist() == [[10, 20]]


def test_a_tuple_with_one_reward_is_one_agent():
    game = make(mine((SEEN, SEEN), **PAIR))
    assert (game.n_agents, game.action_space.nvec.tolist()) == (1, [3, 3])


def test_a_team_plays_until_its_last_agent_is_done():
    def outcome(action):
        return [0, 0], [own == 1 for own in action], [own == 2 for own in action]

    step, _ = start(make(mine((SEEN, SEEN), outcome=outcome, **PAIR)))
    endings = [
        (report.alive[0].tolist(), np.any(report.terminated), np.any(report.truncated))
        for report in map(step, ([0, 0], [1, 0], [1, 1], [1, 2]))
    ]
    assert endings == [([1, 1], 0, 0), ([0, 1], 0, 0), ([0, 1], 1, 0), ([0, 1], 0, 1)]


def test_a_bit_that_must_be_one_reaches_the_game_so():
    name = mine(
        info={"action_mask": np.int8([1, 2])},
        outcome=lambda action: (action @ [10, 1], False, False),
        action_space=MultiBinary(2),
    )
    assert start(make(name))[0]([[0, 0]]).reward.item() == 10


@pytest.mark.parametrize(
    ("form", "error", "message"),
    [
        ({"outcome": lambda action: ([1, 2], 0, 0)}, InputError, r"pays \[1, 2\], but has 1 agent"),
        ({"outcome": lambda action: (np.nan, 0, 0)}, InputError, "reward holds NaN"),
        ({"outcome": lambda action: 1 / 0}, EngineError, "ZeroDivisionError"),
        ({"obs": np.zeros(2)}, InputError, "observation does not fit its space"),
    ],
)
def test_a_broken_game_is_named_before_its_run_begins(form, error, message, tmp_path):
    with pytest.raises(error, match=message):
        train(MappoConfig(env=mine(**form), seeds=1, out=tmp_path / "run"), quiet=True)
    assert not (tmp_path / "run").exists()


def test_only_observations_that_never_change_get_a_warning(caplog):
    try_out(make("gymnasium/FrozenLake-v1"))
    assert not caplog.text
    try_out(make(mine()))
    assert "observations never changed" in caplog.text


def test_text_that_is_left_out_is_named_once(caplog):
    for _ in range(2):
        game = make("gymnasium/minigrid:MiniGrid-Empty-5x5-v0")
    assert list(game.observation_space) == ["direction", "image"]
    assert caplog.text.count("is used without: mission.") == 1


def test_a_game_that_lists_a_render_mode_need_not_take_it():
    screen = {"observation_space": Box(0, 255, (2, 2), np.uint8), "obs": np.ones((2, 2))}
    name = mine(metadata={"render_modes": ["rgb_array"]}, **screen)
    assert start(make(name))[1].obs.all()


@pytest.mark.parametrize(
    ("name", "option", "steps"),
    [
        ("pettingzoo/mpe2.simple_spread_v4", "max_steps", 100),
        ("pettingzoo/mpe2.simple_spread_v4", "max_steps", 7),
        ("gymnasium/lbforaging:Foraging-8x8-2p-2f-v3", "max_episode_steps", 60),
        ("gymnasium/minigrid:MiniGrid-Empty-5x5-v0", "max_steps", 120),
        pytest.param("gymnasium/rware:rware-tiny-2ag-v2", "max_steps", 510, marks=pytest.mark.slow),
    ],
)
def test_max_steps_holds_whatever_the_games_own_limit(name, option, steps):
    game = make(name, **{option: steps})
    with Pool(game, 1) as pool:
        pool.reset([0])
        done = [pool.step([[0] * game.n_agents], [0]).outcome.done.item() for _ in range(steps)]
    assert done.index(True) == steps - 1


def test_a_limit_that_cannot_be_raised_is_refused():
    with pytest.raises(InputError, match="ends at its own max_steps of 5"):
        make(mine(max_steps=5), max_steps=6)
    with pytest.raises(InputError, match="ends at its own max_cycles of 30"):
        make("pettingzoo/mpe2.simple_v3", max_steps=100, max_cycles=30)


def test_a_limit_that_cannot_be_seen_is_reported(caplog):
    start(make(mine(outcome=lambda action: (0, False, True)), max_steps=9))[0]([0])
    assert "cut an episode short before max_steps=9" in caplog.text


@pytest.mark.parametrize(("options", "notes"), [({}, 1), ({"max_steps": 3}, 0)])
def test_a_cut_that_nobody_asked_for_is_named_once(options, notes, caplog, monkeypatch):
    monkeypatch.setattr(foreign, "DEFAULT_MAX_STEPS", 3)
    with Pool(make(mine(), **options), 2, workers=2) as pool:
        pool.reset([0, 1])
        for step in range(1, 7):
            assert pool.step([[0], [0]], [0, 1]).outcome.truncated.all() == (step % 3 == 0)
            assert caplog.text.count("was cut at 3 steps") == notes * (step >= 3)


def test_multiwalkers_state_goes_on_after_a_fall():
    step, report = start(make(WALKERS, terminate_on_fall=False))
    while report.alive.all():
        report = step(np.ones((3, 4)))
    report = step(np.ones((3, 4)))
    walkers, alive = report.global_state[0, :72].reshape(3, 24), report.alive[0]
    assert 0 < alive.sum() < 3
    np.testing.assert_array_equal(walkers[alive], report.obs[0, alive, :24])
    assert not walkers[~alive].any()


def test_a_state_that_fails_stops_the_game_unless_it_has_ended(monkeypatch):
    step, _ = start(make("pettingzoo/mpe2.simple_v3"))
    monkeypatch.setattr("mpe2.simple_v3.raw_env.state", lambda self: {}["gone"])
    with pytest.raises(InputError, match=r"failed with KeyError.*join_observations=true"):
        step([0])
    monkeypatch.setattr("mpe2.simple_v3.raw_env.step", end_at_once)
    assert step([0]).terminated.all()


def end_at_once(env, action):
    env.terminations["agent_0"] = True
    if action is None:
        env.agents.clear()


def test_observations_are_joined_on_request_and_for_a_local_critic():
    assert MappoConfig(env=WALKERS).task.env.state_space.shape == (75,)
    assert MappoConfig(env=WALKERS, critic="local").task.env.state_space is None
    with Pool(make(WALKERS, join_observations=True), 1) as pool:
        step = pool.reset([0])
    np.testing.assert_array_equal(step.global_state[0], step.obs.ravel())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "options"),
    [
        (WALKERS, {"rollout": 128}),
        ("gymnasium/rware:rware-tiny-2ag-v2", {}),
        ("gymnasium/minigrid:MiniGrid-Empty-5x5-v0", {}),
        ("jaxmarl/storm_2p", {}),
    ],
)
def test_it_trains(env, options, tmp_path):
    if env.startswith("jaxmarl"):
        pytest.importorskip("jaxmarl")
    small = {"steps": 1, "n_envs": 1, "rollout": 8, "eval_episodes": 1, "final_episodes": 1}
    config = MappoConfig(env=env, seeds=1, n_devices=1, out=tmp_path / "run", **small | options)
    summary = train(config, quiet=True).summary
    assert not summary["failed"]
    assert np.isfinite(summary["final"]["eval_return"]).all()
