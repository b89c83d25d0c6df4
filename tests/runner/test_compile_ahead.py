"""`--compile-for h100`. Each command has its own process, as it must load the plugin first."""

import importlib.util
import os
import re
import sys

import jax
import pytest

from experiments.benchmarks.launches import count_launches
from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import METHODS
from tests.processes import ROOT, TOY, contents, run

pytestmark = pytest.mark.optimised

HAS_PLUGIN = any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))
needs_plugin = pytest.mark.skipif(
    not (HAS_PLUGIN or "CI_REQUIRES_CUDA_PLUGIN" in os.environ), reason="no CUDA plugin"
)
TRAIN = [sys.executable, "-m", "jaxmarl_port", "train"]
TO_THE_HOST = re.compile(r' (?:infeed|outfeed|send|recv)\(|_target="\w*(?:callback|cpu|lapack)')


def sweep(names):
    """Compiling also shows that these usual options can be swept."""
    return " ".join(["--sweep lr=1e-4,1e-3", *(f"--sweep {name}=1" for name in names.split())])


# With the most launches that one update may take.
COUNTED = {
    "dial --preset paper --seeds 128": 1200,
    "dmc --preset paper --seeds 1": 5000,
    "mappo --preset paper --seeds 1": 6200,
    "mappo --preset fast --seeds 1": 1100,
    "mappo --env smax/2s3z --seeds 1": 6500,
}
OTHERS = [
    "dial --precision bf16 --n-devices 2 "
    + sweep("final_lr sigma final_noise epsilon epsilon_decay gamma target_every"),
    "dial --algo rial --no-share-params --env digits --width 16 --seeds 1 --n-devices 4",
    "dial --preset fast --population 2 --seeds 1 --n-devices 4",
    "dmc --seeds 1 --n-devices 4 --precision bf16 " + sweep("final_lr epsilon max_grad_norm"),
    "dmc --preset strong --bidding mixed --seeds 1",
    "mappo --env pong --engine device --opponent STRONG --seeds 2 --n-devices 2 "
    + sweep("critic_lr entropy clip value_clip gamma gae_lambda anneal_to huber gain"),
    "hts --env pong --env-options observation=grey --seeds 2",
    "ippo --env matrix/swap --seeds 2",
    "mmd --env poker/kuhn --seeds 2 --opponent past --pool-draw hard "
    + sweep("kl magnet magnet_updates barrier anneal_entropy_to"),
    "happo --seeds 2 --gru-layers 1",
    "mat --seeds 1 --n-devices 4 --precision bf16",
    "ic3net --seeds 1 --rounds 1 --rollout 2 --epochs 1 --minibatches 1",
    "iql --seeds 1 --n-devices 4 --chunk 1",
    "vdn --seeds 2 " + sweep("epsilon final_epsilon epsilon_decay_share td_lambda reward_scale"),
    "qmix --preset paper --seeds 16",
    "pqn --preset paper --seeds 16",
    "masac --seeds 1 --n-devices 4 --teammates in_turn --precision bf16 "
    "--sweep target_entropy=-2 " + sweep("critic_lr gamma tau alpha alpha_lr reward_scale"),
    "maddpg --seeds 2 --algo matd3 " + sweep("noise target_noise target_noise_clip logit_penalty"),
    "commnet --env levers --seeds 2 --rounds 1 --epochs 1 --minibatches 1",
    "tarmac --env levers --seeds 1 --n-devices 4 --gru-layers 1 --rounds 1 --precision bf16",
]
COMMANDS = [*COUNTED, *OTHERS]


def compiled(command, out, **options):
    """What it prints, and the optimised program."""
    result = run(*command, "--compile-for", "h100", "--out", out, **options)
    assert result.returncode == 0, result.stderr
    (dump,) = out.glob("*after_optimizations.txt")
    return result.stdout, dump.read_text()


def test_every_method_is_compiled():
    assert {command.split()[0] for command in COMMANDS} == set(METHODS)


@pytest.mark.slow
@needs_plugin
@pytest.mark.parametrize("command", COMMANDS, ids=lambda text: text[:32])
def test_an_update_compiles_and_never_leaves_the_device(command, tmp_path):
    said, program = compiled([*TRAIN, *command.split()], tmp_path)
    assert float(re.findall(r"Memory: ([\d,.]+) MiB", said)[0].replace(",", "")) > 0
    assert TO_THE_HOST.findall(program) == []
    assert ("cudnn$conv" in program) == ("grey" in command)
    assert (" all-reduce" in program) == ("--seeds 1 --n-devices 4" in command)  # a split seed
    if command in COUNTED and jax.__version__ == "0.11.2":
        assert 300 < count_launches(tmp_path, unknown_trips=1.3) <= COUNTED[command]


@pytest.mark.slow
@needs_plugin
def test_a_learner_of_ones_own_compiles(tmp_path):
    for seeds in (1, 2):  # the second's dumps replace the first's
        command = [sys.executable, ROOT / "examples" / "reinforce.py", "--seeds", seeds]
        said, _ = compiled(command, tmp_path / "dumps", cwd=tmp_path)
    assert "reinforce's update for 2 seed(s) on 1 H100" in said
    assert "--seeds" in said
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
@needs_plugin
def test_a_job_that_cannot_fit_and_a_runs_folder_are_refused(tmp_path):
    result = run(*TOY, "--compile-for", "h100", "--batch-size", "1e8", "--seeds", 300)
    assert result.returncode == 2
    assert re.search(r"needs about \d{3}\.\d GB.* has 63\.7 GB. Lower --seeds", result.stderr)
    assert run(*TOY, "--out", tmp_path).returncode == 0
    before = contents(tmp_path)
    assert "holds a run" in run(*TOY, "--compile-for", "h100", "--out", tmp_path).stderr
    assert contents(tmp_path) == before


@pytest.mark.skipif(HAS_PLUGIN, reason="the CUDA plugin is installed")
def test_without_the_plugin_the_install_command_is_named(capsys):
    assert main(["train", "dial", "--compile-for", "H100"]) == 2
    assert 'pip install "jax[cuda13]"' in capsys.readouterr().err


def test_an_unknown_gpu_is_refused(capsys):
    assert main(["train", "dial", "--compile-for", "a100"]) == 2
    assert "Did you mean h100?" in capsys.readouterr().err
