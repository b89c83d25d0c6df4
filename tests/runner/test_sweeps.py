import dataclasses
import json
import logging
import re
from dataclasses import dataclass
from functools import cached_property
from xml.etree import ElementTree

import jax
import numpy as np
import pytest

from jaxmarl_port import DialConfig, InputError, load_policy, train
from jaxmarl_port.cli import main
from jaxmarl_port.options.toml import read_config_file
from jaxmarl_port.report.table import format_table
from jaxmarl_port.storage.metrics import read_metrics
from tests.toy import ToyConfig

GRID = ["lr=0.1,2e-1", "nan-seed=1,9"]  # seed 1 fails in the first and third settings
LABELS = ["lr=0.1 nan_seed=1", "lr=0.1 nan_seed=9", "lr=0.2 nan_seed=1", "lr=0.2 nan_seed=9"]
SMALL = {"seeds": 2, "n_devices": 3, "final_episodes": 50, "schedule_updates": 30}


def toy(out, config=ToyConfig, **options):
    return train(config(out=out, **SMALL | {"updates": 30} | options), quiet=True)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    return toy(tmp_path_factory.mktemp("swept"), sweep=GRID, tensorboard=True)


def test_a_setting_gives_the_numbers_of_a_plain_run(swept, tmp_path):
    plain = toy(tmp_path, lr=0.2, n_devices=1)
    columns = read_metrics(swept.folder / "metrics.csv")
    rows = columns.pop("setting") == LABELS[3]
    for name, expected in read_metrics(tmp_path / "metrics.csv").items():
        np.testing.assert_allclose(columns.pop(name)[rows], expected, atol=1e-6)
    assert not columns
    final = swept.summary["final"]["eval_return"]
    assert final[6:] == pytest.approx(plain.summary["final"]["eval_return"], abs=1e-6)
    assert final[2] != pytest.approx(final[6], abs=1e-3)
    chosen = load_policy(swept.folder, seed=1, setting={"lr": 0.2, "nan_seed": 9})
    assert chosen == pytest.approx(load_policy(tmp_path, seed=1))

    stored = json.loads((tmp_path / "config.json").read_text())
    assert (stored["format"], "sweep" in stored, "settings" in plain.summary) == (1, False, False)


def test_the_folder_names_each_setting(swept):
    assert (swept.summary["seeds"], swept.summary["settings"]) == ([0, 1], LABELS)
    assert swept.summary["failed"] == [
        {"seed": 1, "setting": label, "update": 13} for label in LABELS[::2]
    ]
    assert [i for i, x in enumerate(swept.summary["final"]["eval_return"]) if x is None] == [1, 5]
    assert json.loads((swept.folder / "config.json").read_text())["format"] == 2
    assert any((swept.folder / "tensorboard" / "lr=0.2,nan_seed=9" / "seed_1").iterdir())


def test_eval_and_plot_group_by_setting(swept, tmp_path, capsys):
    assert main(["eval", str(swept.folder), "--json"]) == 0
    again = json.loads(capsys.readouterr().out)
    for key in ("settings", "failed"):
        assert again[key] == swept.summary[key]
    assert again["final"]["eval_return"] == pytest.approx(swept.summary["final"]["eval_return"])

    mean = np.mean(again["final"]["eval_return"][2:4])
    assert re.search(rf"{LABELS[1]} +eval_return +{mean:.3f}", format_table(again))
    assert f"Seed 1 of {LABELS[2]} is left out" in format_table(again)

    assert main(["plot", str(swept.folder), "--out", str(tmp_path / "curves.svg")]) == 0
    assert {part.text for part in ElementTree.parse(tmp_path / "curves.svg").iter()} >= set(LABELS)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lr=0.2", "2 settings of this sweep match"),
        ("lr=3,nan_seed=9", "0 settings"),
        ("best", "Name one of: lr=0.1 nan_seed=1; "),
        ("lr=2e-1 nan-seed=1", "Seed 1 turned NaN at update 13"),
    ],
)
def test_a_policy_needs_one_setting_that_survived(swept, setting, message):
    with pytest.raises(InputError, match=message):
        load_policy(swept.folder, seed=1, setting=setting)


def test_a_sweep_is_one_program_and_resumes_on_other_devices(swept, tmp_path, caplog):
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        toy(tmp_path, sweep=GRID, updates=17, n_devices=1)
    assert caplog.text.count("Compiling jit(_advance)") == 1
    with pytest.raises(InputError, match=r"--sweep is lr=0\.1; lr=0\.3 but was"):
        toy(tmp_path, sweep="lr=0.1,0.3", resume=True)
    toy(tmp_path, sweep={"lr": np.array([0.1, 0.2]), "nan_seed": (1, 9)}, resume=True)
    assert (tmp_path / "metrics.csv").read_text() == (swept.folder / "metrics.csv").read_text()


@dataclass(frozen=True, kw_only=True)
class CachingConfig(ToyConfig):
    @cached_property
    def doubled(self):
        return 2 * self.lr

    def make_learner(self, split):
        learner = super().make_learner(split)
        learner.config = type("Options", (), vars(self) | {"lr": self.doubled, "horizon": 30})
        return learner


def test_a_cached_property_follows_the_setting(swept, tmp_path):
    run = toy(tmp_path, CachingConfig, sweep="lr=0.05,0.1", n_devices=1)
    expected = np.array(swept.summary["final"]["eval_return"])[[2, 3, 6, 7]]
    assert run.summary["final"]["eval_return"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "toml", ['sweep = ["lr=1e-4,1e-3", "sigma=0,2"]', "[sweep]\nlr = [1e-4, 1e-3]\nnoise = [0, 2]"]
)
def test_a_grid_from_a_file(tmp_path, toml):
    (tmp_path / "grid.toml").write_text(toml)
    config = DialConfig(**read_config_file(tmp_path / "grid.toml", DialConfig))
    assert config.sweep.rows == ((1e-4, 0), (1e-4, 2), (1e-3, 0), (1e-3, 2))
    assert config == DialConfig(**config.as_json()) == dataclasses.replace(config)


def test_a_default_that_follows_a_swept_option_is_swept_with_it():
    plain = [DialConfig(algo="nocomm", lr=lr) for lr in (1e-3, 1e-2)]
    settings = DialConfig(algo="nocomm", sweep="lr=1e-3,1e-2").sweep.settings
    assert settings == [{"lr": run.lr, "final_lr": run.final_lr} for run in plain]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sweep lr", "has no values"),
        ("--sweep nosie=1,2", "Did you mean noise"),
        ("--sweep lr=1e-3,-1", "--lr must be at least 0"),
        ("--sweep lr=1e-3,0.001", "has a setting twice"),
        ("--sweep sigma=1 --sweep noise=2", "names noise twice"),
        ("--sweep lr=1,2 --lr 3", "--lr is also swept"),
        ("--sweep algo=dial,rial", "--algo is no number"),
        ("--sweep seed=1,2", "belongs to the whole run"),
        ("--sweep updates=1,2", "belongs to the whole run"),
        ("--sweep batch-size=2,4", "the size or the number of updates"),
        ("--sweep lr=1,2 --seeds 40000", "at most 65_536 seeds"),
        (" ".join(f"--sweep {name}={'1,' * 20}" for name in "abc"), "8,000 settings"),
    ],
)
def test_bad_sweeps_are_refused_before_a_folder_is_made(tmp_path, capsys, flags, message):
    assert main(["train", "dial", *flags.split(), "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@dataclass(frozen=True, kw_only=True)
class BranchingConfig(ToyConfig):
    def make_learner(self, split):
        return super().make_learner(split) if self.lr < 1 else None


def test_an_option_that_the_learner_branches_on_is_named(tmp_path):
    with pytest.raises(InputError, match="--lr cannot be swept"):
        toy(tmp_path / "run", BranchingConfig, sweep=GRID[::-1])
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_on_the_host_too_a_setting_is_its_plain_run(tmp_path):
    command = "hts --env tests.envs.host.games:Echo --steps 512 --n-envs 8 --rollout 16 --seeds 1"
    runs = {"swept": "--sweep lr=1e-4,1e-2 --sweep gamma=0.9,0.5", "plain": "--lr 1e-2 --gamma 0.5"}
    for name, flags in runs.items():
        small = f"--n-devices 1 --final-episodes 16 --out {tmp_path / name}"
        assert main(f"train {command} {flags} {small}".split()) == 0
    swept, plain = (read_metrics(tmp_path / name / "metrics.csv") for name in runs)
    for name, expected in plain.items():
        np.testing.assert_allclose(swept[name][3::4], expected, rtol=1e-3, atol=1e-5)
    assert swept["loss"][0] != swept["loss"][3]
