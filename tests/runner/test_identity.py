"""No run is taken for another by resume, eval or report."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from jaxmarl_port import DialConfig, DmcConfig, InputError, MappoConfig, PqnConfig, load_policy
from jaxmarl_port.cli import main
from jaxmarl_port.core.learner import Split
from jaxmarl_port.runner.origin import origin_of
from jaxmarl_port.runner.resume import describe_rate, reconcile
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import name_game
from jaxmarl_port.storage.kept import load_chosen
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.user_code.fingerprint import fingerprint
from jaxmarl_port.user_code.names import load_code
from tests.lab import GAME, METHOD, NETWORK, write_code
from tests.processes import ROOT, contents

pytestmark = pytest.mark.usefixtures("lab")

RELEASED = ROOT / "tests/released"


def train(*flags, out="run"):
    return main(["train", METHOD, "--final-episodes=4", "--out", out, *flags])


def read(path):
    return json.loads(Path(path).read_text())


def labels(*folders):
    assert main(["report", *folders, "--out", "report"]) == 0
    return {k: x["tasks"] for k, x in read("report/aggregate.json").items()}


@pytest.mark.parametrize(
    ("edit", "flag"),
    [
        ("helper", f"--network {NETWORK}"),
        ("game", f"--env {GAME}"),
        ("method", f"--method {METHOD}"),
    ],
)
def test_changed_code_is_refused_until_its_name_is_repeated(edit, flag, capsys):
    write_code()
    assert train() == 0
    before = contents(Path("run"))
    write_code(**{edit: 2})
    for command in ("eval run", "resume run --updates 8"):
        assert main(command.split()) == 2
        assert f"add {flag} to use it as it is" in capsys.readouterr().err
    assert train("--resume", "--updates=8") == 2
    assert "add --accept-changes" in capsys.readouterr().err
    assert contents(Path("run")) == before
    assert main(["eval", "run", *flag.split()]) == 0
    assert main(["eval", "run"]) == 2
    write_code(comment=2, unused=2)
    assert main(["eval", "run"]) == 0


def test_a_games_version_counts(monkeypatch, capsys):
    write_code()
    assert train() == 0
    monkeypatch.setenv("LAB_VERSION", "2")
    write_code()
    assert main(["eval", "run"]) == train("--resume") == 2
    assert capsys.readouterr().err.count("he game's version has changed") == 2


def test_accepted_code_stays_on_record_and_is_not_pooled(caplog):
    write_code()
    flags = ["--schedule-updates=12", "--keep=best,4"]
    assert train(*flags) == 0
    first = read("run/config.json")["code"]["network"]["fingerprint"]
    write_code(helper=2)
    assert main(["resume", "run", "--updates=12", "--network", NETWORK]) == 0
    config = read("run/config.json")
    now = config["code"]["network"]["fingerprint"]
    assert config["changes"] == [{"update": 6, "part": "network_code", "was": first, "now": now}]
    assert read("run/summary.json")["best"]["since"] == 6
    assert Path("run/kept/best.safetensors.set-aside-1").exists()
    assert (main(["eval", "run"]), main(["eval", "run", "--checkpoint=4"])) == (0, 2)

    assert train(*flags, "--updates=12", "--seed=1", out="other") == 0
    assert len(labels("run", "other")) == 2
    assert f"network_code changed from {first} to {now} after update 6" in caplog.text
    write_code()
    assert (main(["eval", "run"]), main(["eval", "run", "--checkpoint=4"])) == (2, 0)


def test_a_report_pools_only_runs_of_one_method_on_one_task():
    write_code()
    assert train(out="a") == train("--seed=1", out="b") == 0
    assert train("--seed=2", "--schedule-updates=9", out="schedule") == 0
    for seed, edit in enumerate(["network", "game"], start=3):
        write_code(**{edit: 2})
        assert train(f"--seed={seed}", out=edit) == 0
    assert labels("a", "b") == {"lab": [GAME]}
    assert list(labels("a", "schedule")) == ["lab schedule_updates=6", "lab schedule_updates=9"]
    assert ["network_code=" in label for label in labels("a", "b", "network")] == [True, True]
    assert ["env_code=" in game for game in labels("a", "b", "game")["lab"]] == [True, True]


@pytest.mark.parametrize(("flag", "cause"), [("--seed=1", "--seed is 1"), ("--lr=1", "--lr is 1")])
def test_another_runs_checkpoints_are_refused(flag, cause, capsys):
    write_code()
    assert train("--keep=best") == train("--keep=best", flag, out="other") == 0
    for name in ("checkpoints", "kept"):
        shutil.copytree(f"other/{name}", f"run/{name}", dirs_exist_ok=True)
    before = contents(Path("run"))
    for command in ("resume run", "eval run", "eval run --checkpoint best"):
        assert main(command.split()) == 2
        assert f"is of another run than run/config.json: {cause}" in capsys.readouterr().err
    assert train("--init-from=run", out="third") == 2
    assert contents(Path("run")) == before


def test_an_earlier_releases_run_is_pooled_only_with_the_same_code():
    write_code()
    assert train(out="old") == train("--seed=1", out="same") == 0
    config = read("old/config.json")
    code = {
        k: {"name": x["name"], "fingerprint": x["narrow"]}
        for k, x in config.pop("code").items()
        if k != "env"
    }
    Path("old/config.json").write_text(json.dumps(config | {"code": code, "inputs": {}}))
    write_code(network=2)
    assert train("--seed=1", out="edited") == 0
    assert (len(labels("old", "same")), len(labels("old", "edited"))) == (1, 2)


def test_an_earlier_releases_checkpoint_is_known_by_its_seeds():
    config = shutil.copytree(RELEASED / "format-1/mappo", Path("run")) / "config.json"
    config.write_text(json.dumps(read(config) | {"seed": 5}))
    with pytest.raises(InputError, match=r"is of another run .*: it has seed 0"):
        load_policy("run")


def test_an_earlier_releases_study_is_not_called_changed_unless_it_is(capsys):
    shutil.copytree(RELEASED / "own-code", ".", dirs_exist_ok=True)
    names = {"env": "released_code:game", "network": "released_code:Net"}
    command = [
        "study",
        "study.toml",
        "--out=out",
        "--dry-run",
        *map("--trust={}".format, names.values()),
    ]
    assert main(command) == 0
    assert "finished" in capsys.readouterr().out
    run = StoredRun.open(next(Path("out/mappo").iterdir()), **names)
    assert run.params()
    assert read(run.folder.summary)["best"]["updates"] == [0]
    assert load_chosen(run.folder, "best").arrays["update"].tolist() == [2]

    code = Path("released_code.py")
    code.write_text(code.read_text().replace("nn.tanh", "nn.softplus"))
    del sys.modules["released_code"]
    assert main(command) == 0
    assert "stale: the network released_code:Net has changed" in capsys.readouterr().out


def test_a_fingerprint_is_the_same_in_every_python_and_release():
    """Or stored runs would be called changed."""
    shutil.copy(RELEASED / "own-code/released_code.py", ".")
    net = load_code("released_code:Net")
    assert (fingerprint(net), fingerprint(net())) == ("2:f7e72f055c2ef8cb", "2:8a663a47eccb359f")


def test_a_resume_says_its_rate_and_never_goes_on_at_0(capsys):
    write_code()
    assert train() == 0
    before = load_policy("run")
    assert train("--resume", "--updates=12", "--schedule-updates=6") == 2
    assert "falls to 0 at update 6" in capsys.readouterr().err
    assert main(["resume", "run", "--updates=12"]) == 0
    assert "a learning rate of 0.025, and schedules end at update 12" in capsys.readouterr().err
    assert abs(load_policy("run") - 3) < abs(before - 3)
    change = {"update": 6, "part": "schedule_updates", "was": 6, "now": 12}
    assert train("--resume", "--updates=12") == 0
    assert read("run/config.json")["changes"] == [change]
    assert train("--updates=12", "--schedule-updates=6", out="new") == 2
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (PqnConfig, {"env": "matrix/two_step", "steps": 1e5, "lr": 0.1}),
        (MappoConfig, {"lr": 0.1, "sweep": {"anneal_to": [0.0, 1e-9]}}),
        (DialConfig, {"lr": 0.1, "final_lr": 0}),
        (DmcConfig, {"lr": 0.1, "final_lr": 0}),
    ],
)
def test_every_family_knows_its_rate(config, options):
    short = config(**options, schedule_updates=4)
    assert "a learning rate of 0.075" in describe_rate(short, 1)
    with pytest.raises(InputError, match="falls to 0 at update 4"):
        short.require_learning()


def test_a_method_that_does_not_say_its_rate_is_stopped_when_it_learns_nothing(capsys):
    write_code()
    method = Path("lab_method.py")
    method.write_text(method.read_text().replace("learning_rate", "private_rate"))
    assert train() == 0
    assert main(["resume", "run", "--updates=400"]) == 2
    assert "resume with --schedule-updates 400" in capsys.readouterr().err
    assert main(["resume", "run", "--schedule-updates=400"]) == 0
    assert load_policy("run") == pytest.approx(3, abs=0.01)


def test_a_run_goes_on_after_the_run_that_it_started_from_has_moved():
    write_code()
    flags = ["--resume", "--schedule-updates=12"]
    assert train(out="warm") == train(*flags, "--init-from=warm") == 0
    Path("warm").rename("moved")
    assert train(*flags, "--updates=8", "--init-from=moved") == 0
    assert train("--seed=1", out="warm") == 0
    assert train(*flags, "--updates=9", "--init-from=warm") == 2
    write_code(method=2)
    assert train("--init-from=moved", out="new") == 2
    assert train("--init-from=moved", "--accept-changes", out="new") == 0


def test_a_gymnasium_id_of_the_users_counts_with_its_options():
    def lake(row):
        Path("lakes.py").write_text(
            "import gymnasium\n"
            "gymnasium.registry.pop('Lake-v0', None)\n"
            "maker = 'gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv'\n"
            f"gymnasium.register('Lake-v0', maker, kwargs={{'desc': [{row!r}]}})"
        )
        sys.modules.pop("lakes", None)
        return name_game("gymnasium/lakes:Lake-v0").fingerprint

    assert lake("SFG") == lake("SFG") != lake("SHG")
    assert name_game("gymnasium/FrozenLake-v1") is None


@pytest.mark.parametrize(
    "damage",
    [{"code": []}, {"code": {"env": 1}}, {"inputs": 1}, {"changes": [1]}, {"format": 1e999}],
)
def test_a_damaged_record_is_named(damage):
    config = shutil.copytree(RELEASED / "format-1/mappo", Path("run")) / "config.json"
    config.write_text(json.dumps(read(config) | damage))
    with pytest.raises(InputError, match=r"config\.json is damaged"):
        load_policy("run")


def test_a_rate_that_is_left_keeps_its_schedule():
    folder = RunFolder(RELEASED / "format-1/mappo")
    stored = folder.read_identity().options
    longer = stored | {"steps": 9 * stored["steps"], "schedule_updates": None, "resume": True}
    resumed = reconcile(MappoConfig(**longer), folder)
    assert resumed.horizon == stored["schedule_updates"]
    assert f"rate of {stored['lr'] / 10:.3g}, and schedules ended" in describe_rate(resumed, 9)


def test_weights_are_not_taken_under_another_activation():
    stored = RunFolder(RELEASED / "format-1/mappo").read_identity().options
    options = stored | {"init_from": RELEASED / "format-1/mappo", "out": None, "resume": False}
    fitting = MappoConfig(**options | {"gain": 1, "seeds": stored["seeds"] + 1})
    remark = origin_of(fitting, fitting.make_learner(Split())).remark
    assert f"start alike: seeds 0, {stored['seeds']} from its seed 0." in remark
    other = MappoConfig(**options | {"activation": "elu"})
    with pytest.raises(InputError, match="something else here: --activation is elu but was"):
        origin_of(other, other.make_learner(Split()))
