"""Sides belong to the game: it declares them, random play shows them, or the user is asked."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from jaxmarl_envs import InputError, TimeStep, check_env, make, register
from jaxmarl_envs.host.game import HostGame, Report
from jaxmarl_envs.host.trial import try_out
from jaxmarl_port import DialConfig, HtsConfig, IppoConfig, MappoConfig, evaluate, train
from jaxmarl_port.cli import main
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.migrations import restore
from jaxmarl_port.study.file import read_study_file
from jaxmarl_port.study.plan import list_runs, plan_runs
from jaxmarl_port.tasks import sides as sides_module
from jaxmarl_port.tasks.random_pay import Pay
from jaxmarl_port.tasks.sides import RandomPlay, sides_of_game, sides_shown_by
from jaxmarl_port.tasks.task import Task
from tests.envs.host.games import Echo
from tests.learners.games import make_learner

HERE = "tests.tasks.test_sides"
TUG, RACE = f"{HERE}:Tug", f"{HERE}:Race"


class Tug:
    """In one step, the even agents pull against the odd ones. The harder pull wins the `stake`."""

    max_steps = 1
    observation_space = Box(0, 1, (1,))
    action_space = Discrete(3)

    def __init__(self, n_agents=2, stake=1.0, **members):
        self.n_agents, self.stake = n_agents, stake
        vars(self).update(members)

    def reset(self, key):
        return jnp.zeros(2, jnp.int32), self.show(False, 0.0)

    def step(self, state, action, key):
        direction = 1 - 2 * (jnp.arange(self.n_agents) % 2)
        lead = jnp.sign(action @ direction)
        reward = (1 - state[0]) * self.stake * lead * direction
        return jnp.where(state[0], state, jnp.stack([1, lead])), self.show(True, reward)

    def show(self, is_over, reward):
        ones = jnp.ones(self.n_agents)
        mask, over = jnp.ones((self.n_agents, 3), bool), jnp.bool_(is_over)
        return TimeStep(ones[:, None], ones[:1], mask, ones > 0, ones * reward, over, over & False)


class Race(HostGame):
    """Two take turns to name 0 or 1. The first to name 1 wins `prize`. Each move costs both."""

    n_agents, max_steps, takes_turns = 2, 50, True
    observation_space = Box(0, 50, (1,))
    action_space = Discrete(2)

    def __init__(self, prize=1.0, cost=0.1, **members):
        self.prize, self.cost = prize, cost
        vars(self).update(members)

    def make_engine(self, placement):
        return RaceEngine(self, np.zeros(len(placement.games), int))


class RaceEngine:
    def __init__(self, game, times):
        self.game, self.times = game, times

    def reset(self, games, seeds, afresh):
        self.times[games] = 0
        return self.show(games)

    def step(self, games, action):
        wins = self.show(games).alive & (action == 1)
        self.times[games] += 1
        reward = self.game.prize * wins - self.game.cost
        return self.show(games)._replace(reward=reward, terminated=wins.any(axis=1))

    def show(self, games):
        times = self.times[games, None]
        return Report(times[..., None], alive=times % 2 == np.arange(2))

    def close(self):
        pass


def wins(generator, n, players, chance=1.0):
    """[n, players]: 1 for each episode's winner, if it has one."""
    is_won = generator.random((n, 1)) < chance
    return is_won * np.eye(players)[generator.integers(players, size=n)]


def noise(generator, n, agents):
    return generator.normal(size=(n, agents))


def tag(g, n, prey):
    catches = 10 * g.poisson(0.4, (n, prey))
    hunters = np.repeat(catches.sum(axis=1, keepdims=True), 3, axis=1)
    return np.hstack([hunters, -catches - g.exponential(4, (n, prey))])


PAYS = {
    "zero-sum": (lambda g, n: noise(g, n, 1) * [1, -1], (0, 1)),
    "partners apart": (lambda g, n: (2 * wins(g, n, 2) - 1)[:, [0, 1, 0, 1]], (0, 1, 0, 1)),
    "1, a half and 0": (lambda g, n: 0.5 + wins(g, n, 2, 0.2) @ [[0.5, -0.5], [-0.5, 0.5]], (0, 1)),
    "1 and 0": (lambda g, n: wins(g, n, 2), (0, 1)),
    "1 and 0, often for nobody": (lambda g, n: wins(g, n, 2, 0.4), (0, 1)),
    "three alone": (lambda g, n: wins(g, n, 3), (0, 1, 2)),
    "six alone": (lambda g, n: wins(g, n, 6), (0, 1, 2, 3, 4, 5)),
    "private costs": (
        lambda g, n: wins(g, n, 2)[:, [0, 0, 1, 1]] + 0.1 * noise(g, n, 4),
        (0, 0, 1, 1),
    ),
    "tag": (lambda g, n: tag(g, n, 1), (0, 0, 0, 1)),
    "tag with two prey": (lambda g, n: tag(g, n, 2), (0, 0, 0, 1, 1)),
    "common pay": (lambda g, n: noise(g, n, 1) * [1, 1], (0, 0)),
    "common and constant": (lambda g, n: np.full((n, 2), -3.0), (0, 0)),
    "common with private noise": (lambda g, n: noise(g, n, 1) + noise(g, n, 5), (0,) * 5),
    "each paid by itself": (lambda g, n: noise(g, n, 8), (0,) * 8),
    "never paid": (lambda g, n: np.zeros((n, 2)), None),
    "unequal and constant": (lambda g, n: np.ones((n, 2)) * [1, 2], None),
    "one is never paid": (lambda g, n: noise(g, n, 2) * [1, 0], None),
    "hardly ever a winner": (lambda g, n: wins(g, n, 2, 0.02), None),
    "a bystander": (lambda g, n: noise(g, n, 2)[:, [0, 0, 1]] * [1, -1, 1], None),
    "twenty share a cake": (lambda g, n: g.dirichlet(np.full(20, 5), n), None),
}


@pytest.mark.parametrize("name", PAYS)
def test_the_first_verdict_on_growing_evidence_is_right(name):
    draw, right = PAYS[name]
    for seed in range(5):
        outcomes = draw(np.random.default_rng(seed), 2048)
        verdicts = (sides_shown_by(outcomes[:n]) for n in range(0, 2049, 32))
        assert next(filter(None, verdicts), None) == right


def tally(episodes):
    pay = Pay(1, 2)
    for rewards in episodes:
        pay.add(np.array(rewards)[:, None], np.arange(len(rewards))[::-1, None] == 0)
    return pay.outcomes


def test_a_cost_for_each_move_hides_no_rivals_though_it_outweighs_the_win():
    g = np.random.default_rng(0)
    ends = 2 * wins(g, 64, 2) - 1
    assert sides_shown_by(tally([[-0.2, -0.2]] * g.integers(99) + [end] for end in ends)) == (0, 1)


def test_agents_who_each_pay_until_they_arrive_are_no_rivals():
    times = np.random.default_rng(0).integers(1, 9, (800, 2))
    episodes = (-1.0 * (np.arange(max(own))[:, None] < own) for own in times)
    assert sides_shown_by(tally(episodes)) == (0, 0)


def test_agents_who_each_gain_or_lose_by_themselves_are_no_rivals():
    episodes = np.random.default_rng(0).choice([-1.0, 1.0], (800, 3, 2))
    assert sides_shown_by(tally(episodes)) == sides_shown_by(tally(episodes[:, :1])) == (0, 0)


def test_a_run_says_and_stores_what_play_showed(tmp_path, capsys):
    sizes = "--steps 8 --n-envs 4 --rollout 2 --minibatches 1 --width 8 --seeds 1 --n-devices 1"
    command = ["train", "ippo", "--env", TUG, "--env-options", "n_agents=4", *sizes.split()]
    assert main([*command, "--dry-run"]) == 0
    assert ["--sides", "0,1,0,1", "random", "play"] in map(
        str.split, capsys.readouterr().out.splitlines()
    )
    assert main([*command, "--final-episodes", "4", "--out", str(tmp_path)]) == 0
    assert "show 2 sides, as with --sides 0,1,0,1." in "".join(capsys.readouterr())
    assert json.loads((tmp_path / "config.json").read_text())["sides"] == "0,1,0,1"


@pytest.mark.parametrize("given", ["0,1", "0,0"])
def test_a_run_is_scored_with_more_agents(given, tmp_path):
    sizes = {"steps": 8, "n_envs": 4, "rollout": 2, "minibatches": 1, "width": 8, "agent_id": False}
    train(IppoConfig(env=TUG, sides=given, seeds=1, n_devices=1, out=tmp_path, **sizes), quiet=True)
    final = evaluate(tmp_path, env_options="n_agents=3", episodes=4)
    assert "agent_2_return" in json.dumps(final)
    assert ("win_rate" in final["final"]) == (given == "0,1")


def test_a_game_on_the_host_is_played_alike_each_time():
    first, second = (RandomPlay.of(Task(RACE)) for _ in range(2))
    assert (first.sides, first.pays_unequally) == ((0, 1), True)
    assert first.finding == second.finding
    assert sides_of_game(Task(RACE, "prize=0")) == (0, 0)
    assert not RandomPlay.of(Task(RACE, "prize=0")).pays_unequally


def test_where_play_does_not_tell_the_user_is_asked():
    game = {"env": TUG, "env_options": "n_agents=3,stake=0"}
    question = "paid the same.*--sides 0,0,0 for one team, or --sides 0,1,2 for rivals"
    with pytest.raises(InputError, match=question):
        _ = MappoConfig(**game).resolved
    assert MappoConfig(**game, sides="5 5 2").spec.sides == (0, 0, 1)


def test_episodes_that_outlast_the_play_tell_nothing():
    class Endless(Tug):
        max_steps = 10**6

        def show(self, is_over, reward):
            return super().show(False, reward)

    register("endless", Endless)
    with pytest.raises(InputError, match="its episodes are too long"):
        _ = MappoConfig(env="endless").resolved


def test_a_study_plays_each_game_once_and_takes_a_list_as_one_value(tmp_path, monkeypatch):
    played, play = [], sides_module.play_on_device
    monkeypatch.setattr(sides_module, "play_on_device", lambda *x: played.append(x) or play(*x))
    path = tmp_path / "study.toml"
    path.write_text(
        f'methods = ["mappo", "ippo"]\nlr = [0.1, 0.2]\n[games.found]\nenv = "{TUG}"\n'
        f'[games.given]\nenv = "{TUG}"\nsides = [7, 7]\n'
    )
    runs = plan_runs(list_runs(read_study_file(path), [TUG]), tmp_path)
    assert [run.config.sides for run in runs] == ["0,1"] * 4 + ["0,0"] * 4
    assert len(played) == 1


@pytest.mark.parametrize(
    "typed",
    ["0,1,1", " 0, 1 ,1, ", "0 1 1", "[2, 1, 1]", "(-1,1,+1)", (9, 3, 3), np.array([1, 0, 0])],
    ids=repr,
)
def test_sides_are_read_as_people_type_them(typed):
    assert MappoConfig(sides=typed).given_options["sides"] == "0,1,1"


def test_the_flag_takes_several_words_and_overrides_the_game(capsys):
    assert main(["train", "mappo", "--sides", "1,", "0", "0", "--dry-run"]) == 0
    assert ["--sides", "0,1,1", "given"] in map(str.split, capsys.readouterr().out.splitlines())
    assert not MappoConfig(sides="0,1,1").spec.cooperative


@pytest.mark.parametrize("typed", ["", "red,blue", "0,,1", "0.5,1", [[0, 1], [2]], {0, 1}, True])
def test_other_sides_are_refused(typed):
    with pytest.raises(InputError, match="--sides must be a whole number for each agent"):
        MappoConfig(sides=typed)


def test_sides_must_match_the_agents():
    with pytest.raises(InputError, match=r"0,1 is for 2 agent\(s\), but mpe/simple_spread has 3"):
        _ = MappoConfig(sides="0,1").resolved


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"env": "switch"}, None),
        ({"env": "digits"}, None),
        ({"env": "doudizhu"}, "0,1,1"),
        ({"env": "pong"}, None),
        ({"env": "pong", "env_options": "n_agents=2"}, "0,1"),
        ({"env": "pong", "env_options": "n_agents=2", "opponent": "RULE_BASED"}, None),
        ({"env": "football/5_vs_5", "env_options": "players=2,right_players=1"}, "0,0,1"),
        ({"env": TUG, "env_options": "sides=(4,2)"}, "0,1"),
        ({"env": RACE, "env_options": "cooperative=true"}, "0,0"),
    ],
    ids=str,
)
def test_what_a_game_declares_is_stored_unless_it_is_one_team(options, text):
    config = MappoConfig(**options)
    assert config.as_json()["sides"] == text
    assert config.resolved.sources["sides"].startswith("the game")


@pytest.mark.parametrize(
    ("name", "sides"),
    [
        ("jaxmarl/MPE_simple_tag_v3", (0, 0, 0, 1)),
        ("jaxmarl/MPE_simple_world_comm_v3", (0, 0, 0, 0, 1, 1)),
        ("jaxmarl/SMAX", (0,) * 5 + (1,) * 5),
        ("pettingzoo/mpe2.simple_crypto_v3", (0, 1, 1)),
        ("pettingzoo/sisl.pursuit_v6", (0,) * 8),
        ("pettingzoo/classic.rps", (0, 1)),
        ("gymnasium/rware:rware-tiny-2ag-v2", (0, 0)),
        ("gymnasium/lbforaging:Foraging-8x8-2p-2f-coop-v3", (0, 0)),
    ],
)
def test_the_adapters_know_their_packages_sides(name, sides):
    family, _, member = name.partition("/")
    pytest.importorskip(member.partition(":")[0] if family == "gymnasium" else family)
    assert make(name).sides == sides


@pytest.mark.parametrize("name", ["simple_tag_v4", "simple_spread_v4"])
def test_play_agrees_with_the_particle_games_roles(name):
    pytest.importorskip("mpe2")
    task = Task(f"pettingzoo/mpe2.{name}", reads_global_state=False)
    assert RandomPlay.of(task).sides == task.spec.sides


def test_a_pettingzoo_game_may_say_in_its_metadata(lab):
    pytest.importorskip("mpe2")
    Path("three_alone.py").write_text(
        "from mpe2 import simple_spread_v4\n"
        "def parallel_env():\n"
        "    env = simple_spread_v4.parallel_env()\n"
        "    env.metadata = env.metadata | {'sides': [3, 2, 1]}\n"
        "    return env\n"
    )
    assert Task("pettingzoo/three_alone").spec.sides == (0, 1, 2)


def test_a_run_from_before_there_were_sides_is_one_side_unless_it_takes_turns():
    def earlier(env, env_options=None):
        options = MappoConfig().as_json() | {"env": env, "env_options": env_options}
        del options["sides"]
        return restore(MappoConfig, options).spec.sides

    assert earlier("doudizhu") == (0, 0, 0)
    assert earlier(TUG, "sides=6,winner='red'") == (0, 0)  # which meant something else
    assert earlier(RACE, "prize=0") == (0, 0)
    assert earlier(RACE, "prize=0,cost=0") == (0, 1)


def test_one_side_is_the_same_task_as_none():
    unsaid, team, rivals = (MappoConfig(sides=x) for x in (None, "0,0,0", "0,0,1"))
    tasks = [Identifier().of(config).of_task for config in (unsaid, team, rivals)]
    assert tasks[0] == tasks[1] != tasks[2]
    assert not Identity("mappo", {"sides": "0,0"}).differences(Identity("mappo", {"sides": None}))


def winner(state):
    return jnp.where(state[1] == 0, -1, (state[1] < 0).astype(jnp.int32))


@pytest.mark.parametrize(("sides", "draw_rate"), [("0,1,0", 1.0), ("0,1,1", 0.0)])
def test_a_games_winner_counts_only_between_its_own_sides(sides, draw_rate):
    class NobodyWins(Tug):
        def step(self, state, action, key):
            return super().step(state, jnp.array([1, 0, 0]), key)

    game = NobodyWins(3, sides=(0, 1, 0), winner=lambda state: jnp.int32(-1))
    learner = make_learner(game, IppoConfig, sides=sides, width=4)
    shapes = jax.eval_shape(learner.init, jax.random.key(0)).params
    params = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    scores = jax.jit(learner.evaluate)(params, jax.random.key(0), jnp.arange(4))
    assert scores["draw_rate"].mean() == draw_rate


@pytest.mark.parametrize("array", [np.array, jnp.array])
def test_a_game_may_give_an_array_and_a_winner(array):
    check_env(Tug(sides=array([0, 1]), winner=winner))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"sides": 2}, "sides must be 2 integer"),
        ({"sides": (0, 1, 1)}, "sides must be 2 integer"),
        ({"sides": ("red", "blue")}, "sides must be 2 integer"),
        ({"sides": [[0], [1]]}, "sides must be 2 integer"),
        ({"takes_turns": "yes"}, "takes_turns must be True or False"),
        ({"takes_turns": True}, "alive must be true of the mover alone"),
        ({"takes_turns": np.True_}, "alive must be true of the mover alone"),
        ({"winner": winner}, "needs two or more sides"),
        ({"sides": (1, 0), "winner": winner}, "numbered from 0"),
        ({"sides": (0, 1), "winner": 0}, "winner must be a function"),
        ({"sides": (0, 1), "winner": lambda state: state[1] > 0}, r"return int32\[\], not bool"),
        ({"sides": (0, 1), "winner": lambda state: 2 * state[0]}, "or -1 for a draw, not 2"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_check_env_names_a_bad_declaration(members, message):
    with pytest.raises(InputError, match=message):
        check_env(Tug(**members))


@pytest.mark.parametrize(
    ("members", "message"),
    [("sides=[0]", "sides must be 2 integer"), ("winner=0", "on the host shows no state")],
)
def test_a_new_run_names_a_host_games_bad_declaration(members, message):
    with pytest.raises(InputError, match=message):
        _ = MappoConfig(env=RACE, env_options=members).resolved


def test_a_host_game_of_turns_has_one_mover():
    class AtOnce(Echo):
        takes_turns = True

    with pytest.raises(InputError, match="alive must be true of the mover alone"):
        try_out(AtOnce())


@pytest.mark.parametrize("method", [MappoConfig, HtsConfig])
def test_rivals_who_act_at_once_have_a_value_each(method):
    game = {"env": TUG, "sides": "0,1"}
    assert method(**game).critic == "agent"
    assert method(env=TUG, sides="0,0").critic == method(env=RACE, sides="0,1").critic == "central"
    assert "rivals share one value" in method(**game, critic="central").resolved.remarks[0]


def test_dial_says_that_it_takes_rivals_for_a_team():
    assert "has rivals" in DialConfig(env="doudizhu").resolved.remarks[0]
