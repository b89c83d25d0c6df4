"""Whether a value in --env-options reaches the game as a number or as text."""

import json
from pathlib import Path
from typing import Literal

import pytest

from jaxmarl_port import DialConfig, InputError, MappoConfig
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.migrations import restore
from tests.envs.toy import Toy
from tests.idx import write_digits

GAME = f"{__name__}:make"


def make(
    data: "str | None" = None,
    folder: Path = Path(),
    release: Literal["1.10", "1.2"] = "1.2",
    ratio: float | None = None,
    version="1.0",
    size="auto",
    rate=0.1,
    **others,
):
    return Toy(given=others | locals())


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("data=2024_01", "2024_01"),
        ("data=1.10", "1.10"),
        ("data=2024", "2024"),
        ("data=1e3", "1e3"),
        ("data=1,2", "1,2"),
        ("data=true", "true"),
        ("data='1.10'", "1.10"),
        ("data=None", None),
        ("folder=1_000", "1_000"),
        ("release=1.10", "1.10"),
        ("version=1.10", "1.10"),
        ("size=5", 5),
        ("ratio=0.50", 0.5),
        ("ratio=10_00", 1000),
        ("ratio=1e3", 1000.0),
        ("rate=0.50", 0.5),
        ("other=1_000", 1000),
        ("other=-2.5e-3", -0.0025),
        ("other=[1.10, 2]", [1.1, 2]),
        ("other=true", True),
        ("other=2024_01", "2024_01"),
        ("other=12e345", "12e345"),
        ("other=00", "00"),
        ("other=3#b", "3#b"),
    ],
)
def test_a_game_gets_text_or_a_number_as_it_declares(typed, wanted, caplog):
    config = MappoConfig(env=GAME, env_options=typed)
    name = typed.partition("=")[0]
    stored = json.loads(json.dumps(config.as_json()))
    assert stored["env_options"] == f"{name}={wanted!r}"
    assert repr(restore(MappoConfig, stored).task._make().env.given[name]) == repr(wanted)
    assert not caplog.text


def test_a_guess_that_drops_a_digit_is_told(caplog):
    assert MappoConfig(env=GAME, env_options="other=1.10").env_options == "other=1.1"
    assert "other='1.10'" in caplog.text


def test_built_in_games_get_their_numbers_and_their_folders(tmp_path, monkeypatch):
    config = MappoConfig(env_options="max_steps=1_000,local_ratio=5e-1,n_agents=4")
    assert config.env_options == "local_ratio=0.5,max_steps=1000,n_agents=4"
    monkeypatch.chdir(tmp_path)
    Path("2024_01").mkdir()
    write_digits(Path("2024_01"))
    config = DialConfig(env="mnist/multi_step", env_options="data=2024_01,max_steps=1_0")
    assert (config.env_options, config.game.max_steps) == ("data='2024_01'", 10)


def test_a_stored_number_stays_one_and_its_command_still_resumes(tmp_path):
    def command(typed):
        return MappoConfig(env=GAME, env_options=typed, out=tmp_path, resume=True, seeds=1)

    stored = command(None).as_json() | {"env_options": "data=202401,ratio=0.5"}
    folder = RunFolder(tmp_path)
    folder.write_config(restore(MappoConfig, stored))
    resumed = reconcile(command("ratio=0.50,data=202401"), folder)
    assert resumed.task._make().env.given["data"] == 202401
    with pytest.raises(InputError, match=r"is data=202402,ratio=0\.50 but was data=202401"):
        reconcile(command("ratio=0.50,data=202402"), folder)
