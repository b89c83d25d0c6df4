import pickle
import re

import numpy as np
import pytest

from jaxmarl_port import DialConfig, InputError


@pytest.mark.parametrize("typed", ["1e6", "1_000_000", " 1000000 ", "1.0E6", 1e6, np.int64(10**6)])
def test_counts_as_people_write_them(typed):
    updates = DialConfig(updates=typed).updates
    assert (updates, type(updates)) == (1_000_000, int)


def test_choices_and_games_ignore_letter_case():
    assert DialConfig(algo="RIAL", env="Switch", preset="Paper") == DialConfig(
        algo="rial", env="switch", preset="paper"
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n_agent": 3}, "Did you mean n_agents?"),
        ({"algo": "rail"}, "Did you mean rial?"),
        ({"env": "swich"}, "Did you mean switch?"),
        ({"updates": 1.5}, "--updates must be a whole number"),
        ({"updates": True}, "--updates must be a whole number"),
        ({"updates": None}, "--updates must be a whole number"),
        ({"updates": "1,000"}, "--updates must be a whole number"),
        ({"updates": "1e999999999"}, "--updates must be a whole number"),
        ({"updates": "1e12"}, "--updates must be at most 2_147_483_647"),
        ({"updates": 0}, "--updates must be at least 1"),
        ({"lr": "nan"}, "--lr must be a finite number"),
        ({"lr": [1]}, "--lr must be a finite number"),
        ({"momentum": 1}, "--momentum must be below 1"),
        ({"share_params": "maybe"}, "--share-params must be true or false"),
        ({"env": 3}, "--env must be text"),
        ({"out": ""}, "--out must be a path"),
        ({"resume": True}, "--resume needs --out"),
        ({"batch_size": 1}, "--no-batch-norm"),
    ],
)
def test_bad_options_are_refused_with_the_fix(given, message):
    with pytest.raises(InputError, match=re.escape(message)):
        DialConfig(**given).as_json()


def test_a_preset_fills_only_what_was_left_out():
    assert (DialConfig().seeds, DialConfig().updates) == (8, 1000)
    assert DialConfig(preset="paper").updates == 5000
    assert DialConfig(preset="paper", n_agents=4).updates == 50_000
    assert DialConfig(preset="paper", updates=1000).updates == 1000


def test_a_config_survives_json_and_pickle():
    config = DialConfig(preset="fast", out="runs/é", final_lr=1e-5)
    assert DialConfig(**config.as_json()) == config == pickle.loads(pickle.dumps(config))
