import codecs

import pytest

from jaxmarl_port import DialConfig
from jaxmarl_port.cli import main
from jaxmarl_port.core.methods import METHODS
from jaxmarl_port.options.toml import read_config_file

TOML = '# é\nn-agents = 4\nupdates = 1e3\nalgo = "RIAL"\nno-share-params = true\nbatch_size = 1_6\n'


@pytest.mark.parametrize(
    "saved",
    [
        TOML.encode(),
        codecs.BOM_UTF8 + TOML.replace("\n", "\r\n").encode(),
        TOML.replace("\n", "\r\n").encode("utf-16"),
        TOML.replace("\n", "  \r").rstrip().encode(),
    ],
)
def test_a_config_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "run.toml").write_bytes(saved)
    assert read_config_file(tmp_path / "run.toml", DialConfig) == {
        "n_agents": 4,
        "updates": 1000,
        "algo": "rial",
        "share_params": False,
        "batch_size": 16,
    }


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs a command that must be refused in one line, with nothing written."""
    monkeypatch.chdir(tmp_path)

    def refuse(command):
        before = set(tmp_path.iterdir())
        assert main(command.split()) == 2
        assert set(tmp_path.iterdir()) == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refuse


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian dial", "Did you mean train?"),
        ("train dail", "Did you mean dial?"),
        ("train --seeds 2", "Name a method first"),
        ("train dial --n-device 8", "Did you mean --n-devices?"),
        ("train dial --n_agents=4", "Did you mean --n-agents?"),
        ("train dial --seeds", "expected one argument"),
        ("train dial --lr -1e-3", "--lr must be at least 0"),
        ("train dial --n-agents 1", "--n-agents must be at least 2"),
        ("train dial --env digits --n-agents 3", "digits has n_agents 2"),
        ("train dial --env mpe/simple_spread --channel limited", "does not say who hears whom"),
        ("train dial --n-devices 257", "at most 256"),
        ("train dial --batch-size 1e9", "GB. Lower --batch-size"),
        ("train dial --width 1e6", "GB of memory"),
        ("train dial --config none.toml", "Cannot read none.toml"),
        ("eval nowhere", "nowhere is not a run folder"),
        ("eval nowhere --episodes 0", "--episodes must be at least 1"),
        ("plot nowhere --out a.png", "nowhere has no metrics.csv"),
        ("replay nowhere", "--out"),
    ],
)
def test_bad_commands(refusal, command, message):
    assert message in refusal(command)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n-agent = 3", "Did you mean n-agents?"),
        ("seeds = 'many'", "--seeds must be a whole number"),
        ("algo = rial", "not valid TOML"),
        ("[dial]\nseeds = 2", "top level"),
        ("n-agents = 3\nn_agents = 4", "second time"),
    ],
)
def test_bad_config_files(refusal, tmp_path, text, message):
    (tmp_path / "run.toml").write_text(text)
    line = refusal("train dial --config run.toml")
    assert message in line
    assert "run.toml" in line


@pytest.mark.parametrize(
    ("text", "message"), [("[", "is damaged"), ('{"format": 99, "method": "dial"}', "Upgrade")]
)
def test_a_config_json_that_cannot_be_read(refusal, tmp_path, text, message):
    (tmp_path / "config.json").write_text(text)
    assert message in refusal("eval .")


def test_a_file_in_place_of_the_folder(refusal, tmp_path):
    (tmp_path / "taken").write_text("")
    assert "Cannot make the folder taken" in refusal("train dial --out taken")


@pytest.mark.parametrize("method", METHODS)
def test_help_lists_the_common_flags(method, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", method, "--help"])
    shown = capsys.readouterr().out
    assert all(flag in shown for flag in ("--n-devices", "--preset", "--config", "--resume"))


def test_doctor_names_the_devices_and_versions(capsys):
    assert main(["doctor"]) == 0
    shown = capsys.readouterr().out
    assert "a compiled matrix product ran" in shown
    assert "jaxlib" in shown
