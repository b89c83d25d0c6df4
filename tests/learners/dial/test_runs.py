"""DIAL through the commands, in real processes that make their own CPU devices."""

import json
import signal
from xml.etree import ElementTree

import jax
import pytest

from jaxmarl_port import load_policy
from jaxmarl_port.cli import main
from tests.processes import DIAL, checkpoints, run, running

pytestmark = pytest.mark.optimised  # the main job, on the path that a user takes
SMALL = [*DIAL, "--width", 16, "--layers", 1, "--updates", 205, "--final-episodes", 256]


@pytest.fixture(scope="module")
def on_eight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dial") / "_é $x$ run"
    config = folder.parent / "run.toml"
    config.write_text("updates = 7\nn-devices = 8\n")
    result = run(*SMALL, "--config", config, "--out", folder)
    assert result.returncode == 0, result.stderr
    return folder, result


def test_what_a_run_says(on_eight):
    _, result = on_eight
    assert "No accelerator found: using 8 CPU devices" in result.stderr
    assert "update 205/205, return " in result.stderr  # the flag won over the file
    assert "Each seed has 2,133 parameters." in result.stderr
    assert "95% interval" in result.stdout
    assert "normalized_return" in result.stdout
    assert "exact_return" in result.stdout


@pytest.mark.slow
def test_one_device_killed_and_resumed_writes_the_same_bytes_as_eight(on_eight, tmp_path):
    command = [*SMALL, "--n-devices", 1, "--checkpoint-seconds", 0.3, "--resume", "--out", tmp_path]
    with running(*command, until=lambda: len(checkpoints(tmp_path)) == 2) as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert not (tmp_path / "summary.json").exists()
    resumed = run(*command)
    assert "Resuming" in resumed.stderr
    assert (tmp_path / "metrics.csv").read_bytes() == (on_eight[0] / "metrics.csv").read_bytes()


def test_eval_repeats_the_summary(on_eight, capsys):
    folder, _ = on_eight
    assert main(["eval", str(folder), "--json"]) == 0
    summary = json.loads((folder / "summary.json").read_text())
    assert json.loads(capsys.readouterr().out)["final"] == summary["final"]
    assert main(["eval", str(folder), "--opponent", "rule"]) == 2


def test_replay_shows_the_room_the_bit_and_the_action(on_eight, tmp_path):
    assert main(["replay", str(on_eight[0]), "--out", str(tmp_path / "day.svg")]) == 0
    texts = [element.text or "" for element in ElementTree.parse(tmp_path / "day.svg").iter()]
    days = texts.count("in the room")
    assert days >= 1
    assert texts.count("sends 0") + texts.count("sends 1") == days
    assert texts.count("None") + texts.count("Tell") == days


def test_protocol_prints_and_draws_what_is_said(on_eight, tmp_path, capsys):
    command = ["protocol", str(on_eight[0]), "--episodes", "256", "--seed", "1"]
    assert main([*command, "--out", str(tmp_path / "protocol.svg")]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "protocol.svg").read_text()):
        assert "visitors so far" in text
        assert "1, on a first turn" in text or "0, on a first turn" in text
    assert main([*command, "--out", str(tmp_path / "protocol.doc")]) == 2


def test_a_loaded_policy_earns_its_return_in_a_users_own_loop(on_eight):
    summary = json.loads((on_eight[0] / "summary.json").read_text())
    best = max(summary["seeds"], key=summary["final"]["eval_return"].__getitem__)
    policy = load_policy(on_eight[0], seed=best)
    env = policy.env

    def episode(key):
        def one_step(carry, key):
            state, step, memory = carry
            memory, action = policy.act(memory, step, env.hears(state))
            state, step = env.step(state, action, key)
            return (state, step, memory), step.reward[0]

        keys = jax.random.split(key, env.max_steps + 1)
        return jax.lax.scan(one_step, (*env.reset(keys[0]), policy.start()), keys[1:])[1].sum()

    earned = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 4000)).mean()
    expected, error = (summary[key]["eval_return"][best] for key in ("final", "standard_error"))
    assert expected > 4 * error  # a team that never tells would match trivially
    assert earned == pytest.approx(expected, abs=3 * error)
