import json

import pytest

from jaxmarl_port import DialConfig, InputError, MappoConfig, load_policy, train
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trust import remember_trust, require_trust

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
    with pytest.raises(InputError, match=r"--env is .* but was .*strangers_game"):
        train(config(out=tmp_path, resume=True))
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
    require_trust({"env": config.env}, typed={})
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(InputError, match="If you trust it"):
        require_trust({"env": config.env}, typed={})
