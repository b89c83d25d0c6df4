"""Football's options and its choice of engine, which need no engine."""

import sys

import pytest

from jaxmarl_envs import InputError, Pool, make
from jaxmarl_envs.host.football.interpreter import VARIABLE

NAME = "football/academy_3_vs_1_with_keeper"
BEYOND_ENVPOOL = [
    {"players": 2},
    {"players": 0, "right_players": 1},
    {"observation": "simple115v2"},
    {"rewards": "scoring,checkpoints"},
    {"dump_every": 10},
    {"render": True},
]


@pytest.mark.parametrize("options", BEYOND_ENVPOOL)
def test_what_envpool_cannot_do_goes_to_gfootball(options):
    assert make(NAME, **options).engine == "gfootball"
    with pytest.raises(InputError, match=r"envpool's football has no .* Choose the engine gfoot"):
        make(NAME, engine="envpool", **options)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (72, 96, 4)),
        ({"stacked": True}, (72, 96, 16)),
        ({"players": 3}, (115,)),
        ({"players": 3, "stacked": True}, (460,)),
        ({"players": 3, "observation": "minimap"}, (72, 96, 4)),
    ],
)
def test_spaces_do_not_depend_on_the_engine(options, shape):
    chosen, gfootball = make(NAME, **options), make(NAME, engine="gfootball", **options)
    assert chosen.observation_space == gfootball.observation_space
    assert chosen.observation_space.shape == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 5}, "players can be at most 4, not 5"),
        ({"right_players": 3}, "right_players can be at most 2"),
        ({"players": 0}, "Nobody is controlled"),
        ({"players": 1.5}, "whole number"),
        ({"observation": "simple115"}, "Did you mean simple115v2"),
        ({"rewards": "scoring,checkpoint"}, "Did you mean checkpoints"),
        ({"engine": "gfotball"}, "Did you mean gfootball"),
        ({"stacked": "no"}, "true or false"),
        ({"video": True}, "Set dump_every"),
        ({"logdir": "/"}, "no option logdir"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make(NAME, **options)


def test_without_engines_the_game_is_described_and_says_how_to_get_them(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "envpool", None)
    monkeypatch.setitem(sys.modules, "gfootball_engine", None)
    monkeypatch.setitem(sys.modules, "cuju", None)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv(VARIABLE, raising=False)
    with pytest.raises(InputError, match=r"build_gfootball\.sh.*pip install envpool"):
        Pool(make(NAME), 1)
    with pytest.raises(InputError, match="pip install envpool"):
        Pool(make(NAME, engine="envpool"), 1)
    with pytest.raises(InputError, match=r"build_gfootball\.sh.*engine cuju"):
        Pool(make(NAME, players=3), 1)
    with pytest.raises(InputError, match="pip install cuju-engine"):
        Pool(make(NAME, engine="cuju"), 1)
    monkeypatch.setenv(VARIABLE, str(tmp_path / "python"))
    with pytest.raises(InputError, match=f"{VARIABLE} is .* no program"):
        Pool(make(NAME), 1)


@pytest.mark.parametrize("options", [{"dump_every": 10}, {"render": True}])
def test_cuju_neither_records_nor_opens_a_window(options):
    with pytest.raises(InputError, match=r"cuju's football has no .* Choose the engine gfootball"):
        make(NAME, engine="cuju", **options)


def test_a_recording_runs_in_processes_even_if_the_game_had_threads():
    game = make(NAME, engine="envpool")
    assert game.has_threads
    assert not game.recording("dump").has_threads
