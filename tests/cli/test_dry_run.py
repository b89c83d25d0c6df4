import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import METHODS, config_class
from jaxmarl_port.options.options import describe

RELEASED = Path(__file__).parents[1] / "released"


def read(output):
    """Each option's value and source."""
    rows = re.findall(r"^  --(\S+) +(\S.*?)  +(\S.*)$", output, re.MULTILINE)
    return {flag.replace("-", "_"): (value, source) for flag, value, source in rows}


@pytest.mark.parametrize("method", METHODS)
def test_it_shows_every_option_and_writes_nothing(method, lab, capsys):
    assert main(["train", method, "--dry-run", "--out", "run"]) == 0
    assert read(capsys.readouterr().out).keys() == describe(config_class(method)).keys()
    assert not list(Path().iterdir())


def test_it_says_where_each_value_came_from(lab, capsys):
    Path("mine.toml").write_text("width = 24\nlr = 0.5\n")
    assert (
        main(
            [
                "train",
                "mappo",
                "--dry-run",
                "--config",
                "mine.toml",
                "--lr",
                "0.25",
                "--algo",
                "a2c",
            ]
        )
        == 0
    )
    assert read(capsys.readouterr().out).items() >= {
        ("lr", ("0.25", "given")),
        ("width", ("24", "given in mine.toml")),
        ("gamma", ("0.85", "the presets, for preset=fast, family=mpe")),
        ("epochs", ("1", "--algo a2c")),
        ("init", ("orthogonal", "its default")),
        ("schedule_updates", ("625", "the budget")),
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--algo a2c --clip 0.1", "--clip has no use"), ("--encoder cnn", "needs an image")],
)
def test_it_refuses_what_a_run_would(flags, message, capsys):
    assert main(["train", "mappo", "--dry-run", *flags.split()]) != 0
    assert message in capsys.readouterr().err


def test_it_shows_the_values_of_a_run_that_would_be_resumed(tmp_path, capsys):
    run = shutil.copytree(RELEASED / "former-presets/dial-fast", tmp_path / "run")
    assert main(["train", "dial", "--dry-run", "--resume", "--out", str(run)]) == 0
    assert read(capsys.readouterr().out)["width"] == ("64", "the stored run")


@pytest.mark.slow
def test_the_values_are_those_that_train_with_a_users_game_on_several_devices(tmp_path):
    """In a new process, where checking the game could start JAX with one device."""
    command = [sys.executable, "-m", "jaxmarl_port", "train", "mappo", "--out", tmp_path]
    command += [
        "--env",
        "jaxmarl_envs.mpe:SimpleSpread",
        "--n-devices",
        "3",
        "--steps",
        "1",
        "--n-envs",
        "3",
    ]
    command += ["--rollout", "5", "--width", "4", "--final-episodes", "2", "--eval-episodes", "2"]
    shown = read(subprocess.check_output([*command, "--dry-run"], text=True))
    said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert "--minibatches is 1, as the preset's 4" in said
    stored = json.loads((tmp_path / "config.json").read_text())
    assert stored["seeds"] == 3
    for name in shown.keys() & stored.keys():
        assert shown[name][0] == str(stored[name])
