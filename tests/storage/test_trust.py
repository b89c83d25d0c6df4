import sys

import pytest

from jaxmarl_port import DialConfig, InputError, load_policy
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trust import remember_trust, require_trust


def test_a_stored_run_cannot_make_us_import_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "strangers_game.py").write_text("")
    RunFolder(tmp_path).write_config(DialConfig(env="strangers_game:make"))
    with pytest.raises(InputError, match="If you trust it, add --env strangers_game:make"):
        load_policy(tmp_path)
    assert "strangers_game" not in sys.modules
    with pytest.raises(InputError, match="no checkpoint yet"):
        load_policy(tmp_path, env="strangers_game:make")


def test_training_on_a_game_trusts_it_in_that_folder_only(tmp_path, monkeypatch):
    config = DialConfig(env="my_game:make")
    monkeypatch.chdir(tmp_path)
    remember_trust(config)
    require_trust(config, typed=None)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(InputError, match="If you trust it"):
        require_trust(config, typed=None)
