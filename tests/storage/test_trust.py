import json
import random
import shutil
from pathlib import Path

import pytest

import jaxmarl_envs
from jaxmarl_port import DialConfig, InputError, MappoConfig, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import ROLES
from jaxmarl_port.storage.trust import remember_trust, require_consent
from tests.processes import ROOT

OWN_GAME = "jaxmarl_envs.switch.game:SwitchRiddle"


@pytest.mark.parametrize("sweep", [None, [{"lr": 0.1}, {"lr": 0.2}]])
@pytest.mark.parametrize(
    ("config", "env"),
    [
        (DialConfig, "strangers_game:make"),
        (MappoConfig, "strangers_game:make"),
        (MappoConfig, "Gymnasium/strangers_game:Game-v0"),
        (MappoConfig, "pettingzoo/strangers_game"),
    ],
)
def test_a_stored_run_cannot_make_us_import_a_module(config, env, sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "strangers_game.py").write_text("open('it-ran', 'w')")
    stored = config().as_json() | {"format": 2, "method": config.method, "env": env, "sweep": sweep}
    (tmp_path / "config.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"If you trust it, add --env .*strangers_game"):
        load_policy(tmp_path)
    with pytest.raises(InputError, match=r"If you trust it, add --env .*strangers_game"):
        train(config(out=tmp_path, resume=True))
    with pytest.raises(InputError, match=r"--env is switch but was .*strangers_game"):
        train(config(env="switch", out=tmp_path, resume=True))
    assert not (tmp_path / "it-ran").exists()


def test_typing_the_games_name_trusts_it(tmp_path):
    RunFolder(tmp_path).write_config(DialConfig(env=OWN_GAME))
    with pytest.raises(InputError, match="If you trust it"):
        load_policy(tmp_path)
    with pytest.raises(InputError, match="has no checkpoint"):
        load_policy(tmp_path, env=OWN_GAME)


def test_training_on_a_game_trusts_it_in_that_folder_only(tmp_path, monkeypatch):
    config = DialConfig(env=OWN_GAME)
    monkeypatch.chdir(tmp_path)
    remember_trust(config)
    require_consent({"env": config.env}, "Its")
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(InputError, match="If you trust it"):
        require_consent({"env": config.env}, "Its")


def spellings(chance):
    """A name with a stranger's module somewhere in it."""
    module = chance.choice(["theirs", "theirs.notes", "theirs.notes_v1", "__main__"])
    start = chance.choice(
        ["", "", "gymnasium/", "GYMNASIUM/", "pettingzoo/", "PettingZoo/"] * 2 + ODD
    )
    end = chance.choice(
        ["", ":make", ":<X>", ":<lambda>", ":Game-v0", ":a:b", ":", ":a/b", ":\x1b[2J"]
    )
    return chance.choice(["", "", "", " "]) + start + module + end


ODD = ["smax/", "jaxmarl/", "pettingzoo/classic.", "pettingzoo/mpe2.", "atari/", "./", "<", "a:"]
COMMANDS = ["eval run", "resume run", "match run", "replay run --out a.gif", "protocol run"]
COMMANDS += ["train mappo --resume --out run", "train mappo --env pong --opponent run"]
COMMANDS += ["report run --out report", "plot run --out a.png", "play run"]
COMMANDS += ["train mappo --config options.toml", "study study.toml --out out"]


@pytest.mark.parametrize("seed", range(4))
def test_no_spelling_imports_a_module_without_consent(seed, lab, capsys):
    chance, run = random.Random(seed), Path("run")
    Path("theirs").mkdir()
    for name in ("__init__", "notes", "notes_v1"):
        Path(f"theirs/{name}.py").write_text("open('it-ran', 'w')")
    shutil.copytree(ROOT / "tests/released/format-1/mappo", run)
    stored = json.loads((run / "config.json").read_text())
    (run / "metrics.csv").unlink()  # or report and plot would draw it
    for _ in range(50):
        role, name = chance.choice(["env", "env", *ROLES]), spellings(chance)
        named = {"code": {role: {"name": name, "fingerprint": "0"}}} if role == "method" else {}
        (run / "config.json").write_text(json.dumps(stored | (named or {role: name})))
        line = f"{role} = {json.dumps(name)}"
        Path("options.toml").write_text(line)
        Path("study.toml").write_text(
            f"[games.a]\n{line}\n[methods.mappo]" if role == "env" else f"[methods.mappo]\n{line}"
        )
        for command in COMMANDS:
            assert main(command.split()) == 2, (command, role, name)
            assert not Path("it-ran").exists(), (command, role, name)
            assert "\x1b" not in capsys.readouterr().err
    with pytest.raises(InputError):  # and with consent it does run
        jaxmarl_envs.make("gymnasium/theirs.notes:<X>")
    assert Path("it-ran").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("network = 'a b:Net'", "If you trust it, add --network 'a b:Net'"),
        ("env = 'gymnasium/GymV26Environment-v0'", "If you trust it"),
        ("wandb = true", "uploads the run, so only the command line"),
        ("coordinator = 'localhost:1'", "only the command line"),
    ],
)
def test_a_file_of_options_cannot_consent(line, message, lab, capsys):
    Path("options.toml").write_text(line)
    assert main(["train", "mappo", "--config", "options.toml"]) == 2
    assert message in capsys.readouterr().err
