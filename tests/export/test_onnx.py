"""Models against recorded episodes, in a process that cannot import JAX."""

import json
import sys

import pytest

from jaxmarl_port import train
from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import config_class
from tests.export.runs import OWN, code_flags, store_run
from tests.processes import ROOT, run

SPREAD = {"env": "mpe/simple_spread", "env_options": "max_steps=8"}
SMALL = SPREAD | {"width": 16}
DYING = {"env": "tests.learners.twins:OnDevice", "width": 16}
PLAIN, RECURRENT = ["obs", "action_mask"], ["obs", "action_mask", "memory"]


def quiz(observation, action):
    options = f"observation={observation},action={action},delay=1"
    return {"env": "tests.learners.games:Quiz", "env_options": options, "width": 16}


# Each with its method, its options and the model's inputs.
QUICK = {
    "mappo": ("mappo", SMALL, PLAIN),
    "recurrent": ("mappo", SMALL | {"gru_layers": 2}, RECURRENT),
    "qmix": ("qmix", SMALL | {"gru_layers": 1}, RECURRENT),
    "masac": ("masac", SMALL | {"env_options": "max_steps=8,continuous_actions=true"}, PLAIN),
    "own": (OWN, SPREAD, RECURRENT),
}
SLOW = {
    "parts": (
        "ippo",
        quiz("mixed", "multi_discrete"),
        ["obs.dial", "obs.picture", "obs.word", "action_mask"],
    ),
    "entities": ("happo", quiz("entities", "box") | {"gru_layers": 1}, RECURRENT),
    "in_turn": ("mat", quiz("image", "multi_binary"), PLAIN),
    "mover": ("mmd", {"env": "poker/kuhn", "width": 16}, PLAIN),
    "cards": ("vdn", {"env": "hanabi/small", "encoder": "hanabi", "width": 16}, PLAIN),
    "dying": ("ic3net", DYING | {"gru_layers": 1}, ["obs", "action_mask", "alive", "memory"]),
    "hearing": (
        "tarmac",
        {"env": "digits", "channel": "limited", "width": 16, "gru_layers": 1},
        ["obs", "action_mask", "hears", "memory"],
    ),
    "indexing": (OWN, SPREAD | {"quirk": "indexes"}, RECURRENT),
}
REFUSED = {
    "draws": "draws at random even when greedy",
    "calls_back": "pure_callback",
}
# The converter patches JAX, so it stays out of the process of the other tests.
EXPORTING = """
import io, json, sys
from contextlib import redirect_stderr, redirect_stdout
from jaxmarl_port.cli import main
for arguments in json.loads(sys.argv[1]):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
        status = main(["export", *arguments])
    print(json.dumps([status, said.getvalue()]))
"""


def export_each(flags_by_folder):
    commands = [[str(x), "--out", f"{x}.onnx", *flags] for x, flags in flags_by_folder.items()]
    return lines_of(run(sys.executable, "-c", EXPORTING, json.dumps(commands), cwd=ROOT))


def lines_of(process):
    assert process.returncode == 0, process.stderr
    return list(map(json.loads, process.stdout.splitlines()))


def assert_play_as_recorded(flags_by_folder, inputs):
    files = [f"{x}.{ending}" for x in flags_by_folder for ending in ("onnx", "npz")]
    for folder, flags in flags_by_folder.items():
        recording = ["--greedy", "--episodes", "24", "--out", f"{folder}.npz"]
        assert main(["record", str(folder), *recording, *flags]) == 0
    played = lines_of(run(sys.executable, ROOT / "tests/export/without_jax.py", *files))
    for folder, result, expected in zip(flags_by_folder, played, inputs, strict=True):
        assert result["inputs"] == expected, folder
        assert result["outputs"] == ["action"] + ["next_memory"] * ("memory" in expected), folder
        assert result["kinds"] > 1, folder
        assert result["largest_error"] < 1e-4, folder


def store_each(tmp_path, cases):
    return {
        store_run(tmp_path / name, method, **options): code_flags(method, **options)
        for name, (method, options, _) in cases.items()
    }


def test_models_choose_our_actions_and_a_wrong_one_is_never_written(tmp_path):
    runs = store_each(tmp_path, QUICK)
    unfit = store_each(tmp_path, {x: (OWN, SPREAD | {"quirk": x}, None) for x in REFUSED})
    for folder in unfit:
        folder.with_suffix(".onnx").write_text("an earlier model")
    results = export_each(runs | unfit)

    assert results[: len(runs)] == [[0, ""]] * len(runs)
    assert_play_as_recorded(runs, [inputs for *_, inputs in QUICK.values()])
    example = run(sys.executable, ROOT / "examples/play_onnx.py", tmp_path / "recurrent.onnx")
    assert example.stdout.startswith("return -"), example.stderr
    for folder, (status, said) in zip(unfit, results[len(runs) :], strict=True):
        assert status == 2
        assert "This own policy cannot be exported" in said
        assert REFUSED[folder.name] in said
        assert folder.with_suffix(".onnx").read_text() == "an earlier model"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
def test_every_form_of_game_and_actor_is_carried(tmp_path):
    runs, inputs = store_each(tmp_path, SLOW), [inputs for *_, inputs in SLOW.values()]
    host = {"env": "tests.learners.twins:OnHost", "n_envs": 4, "rollout": 4, "steps": 2e3}
    host |= {"seeds": 1, "eval_episodes": 4, "final_episodes": 4, "minibatches": 1, "width": 16}
    host |= {"lr": 0.01, "gamma": 0.5, "n_devices": 1}
    trained = train(config_class("pqn")(**host, out=tmp_path / "host"), quiet=True)
    runs[trained.folder] = code_flags("pqn", **host)

    assert export_each(runs) == [[0, ""]] * len(runs)
    assert_play_as_recorded(runs, [*inputs, PLAIN])


def test_bad_input_is_refused_by_name(tmp_path, capsys, monkeypatch):
    mappo = store_run(tmp_path / "mappo", "mappo", **SMALL)
    dial = store_run(tmp_path / "dial", "dial", width=8)
    model = tmp_path / "policy.onnx"
    (tmp_path / "folder.onnx").mkdir()

    def refusal(*arguments):
        assert main(["export", *map(str, arguments)]) == 2
        return capsys.readouterr().err

    assert "is a dial run" in refusal(dial, "--out", model)
    assert "is a dmc run" in refusal("shipped", "--out", model)
    assert "--checkpoint is for" in refusal("--checkpoint", "best", "--out", tmp_path / "weights")
    assert "End its name with .onnx" in refusal(mappo, "--out", tmp_path / "weights")
    assert "not seed 1" in refusal(mappo, "--seed", 1, "--out", model)
    assert "Is a directory" in refusal(mappo, "--out", tmp_path / "folder.onnx")
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    assert "pip install jax2onnx" in refusal(mappo, "--out", model)
    assert sorted(x.name for x in tmp_path.iterdir()) == ["dial", "folder.onnx", "mappo"]
