"""What a user is told of a missing or stale CUDA plugin. Packages are records in a folder."""

import sys
from importlib import metadata

import jax
import pytest

from jaxmarl_envs import InputError, make
from jaxmarl_port import train
from jaxmarl_port.cli import doctor, main
from jaxmarl_port.runner import cuda
from tests.processes import TOY, run
from tests.toy import ToyConfig

JAXLIB = metadata.version("jaxlib")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """On a machine with a card and no plugin, whose user has chosen no platform."""

    def install(package, version):
        record = tmp_path / f"{package.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        metadata.MetadataPathFinder().invalidate_caches()

    def version(package):
        for found in metadata.distributions(name=package, path=[str(tmp_path)]):
            return found.version
        return None

    jax.devices()  # so that JAX itself keeps to the CPU
    install("jaxlib", JAXLIB)
    monkeypatch.setattr(cuda, "_version", version)
    monkeypatch.setattr(cuda, "_SIGNS_OF_A_CARD", [tmp_path])
    monkeypatch.setattr(doctor, "_ENGINES", {})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    cuda._warn_once.cache_clear()
    jax.config.update("jax_platforms", "")
    yield install
    jax.config.update("jax_platforms", "cpu")


def test_a_card_without_a_plugin_gets_the_install_line_once(install, caplog, capsys, tmp_path):
    for name in "ab":
        train(ToyConfig(updates=1, out=tmp_path / name), quiet=True)
    assert caplog.text.count('pip install "jax[cuda13]"') == 1
    assert main(["doctor"]) == 0
    assert 'pip install "jax[cuda13]"' in capsys.readouterr().out


@pytest.mark.parametrize("reason", ["cpu", "hidden", "no card", "installed", "nightly"])
def test_nothing_is_said_if_nothing_is_amiss(reason, install, monkeypatch, caplog, tmp_path):
    if reason == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif reason == "hidden":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif reason == "no card":
        monkeypatch.setattr(cuda, "_SIGNS_OF_A_CARD", [tmp_path / "absent"])
    else:
        install("jax-cuda12-plugin", JAXLIB + (".dev1+own" if reason == "nightly" else ""))
    cuda.check_cuda()
    assert caplog.text == ""


def test_asking_for_cuda_without_the_plugin_is_refused(install):
    jax.config.update("jax_platforms", "cuda,cpu")
    with pytest.raises(InputError, match=r'no CUDA plugin. Run: pip install "jax\[cuda13\]"'):
        cuda.check_cuda()


@pytest.mark.parametrize(("command", "status"), [("train dial", 2), ("eval x", 2), ("doctor", 1)])
def test_a_stale_plugin_is_named_with_its_fix(command, status, install, capsys):
    install("jax-cuda12-plugin", JAXLIB)
    install("jax-cuda12-pjrt", "0.9.2")
    assert main(command.split()) == status
    said = "".join(capsys.readouterr())
    assert f"jax-cuda12-pjrt is 0.9.2 but jaxlib is {JAXLIB}" in said
    assert 'Run: pip install "jax[cuda12]"' in said


def test_a_stale_plugin_stops_compiling_ahead_but_not_the_cpu(install, capsys):
    install("jax-cuda12-plugin", "0.9.2")
    install("jax-cuda13-plugin", JAXLIB)
    jax.config.update("jax_platforms", "cpu")
    cuda.check_cuda()
    assert main(["train", "dial", "--compile-for", "h100"]) == 2
    assert "pip uninstall jax-cuda12-plugin jax-cuda12-pjrt" in capsys.readouterr().err


@pytest.mark.slow
def test_a_users_command_finds_a_stale_plugin_among_the_real_packages(
    install, tmp_path, monkeypatch
):
    install("jax-cuda13-plugin", "0.9.2")
    monkeypatch.delenv("JAX_PLATFORMS")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    result = run(*TOY, "--out", tmp_path / "run")
    assert result.returncode == 2
    assert result.stderr.startswith("error: jax-cuda13-plugin is 0.9.2")


def test_jaxmarl_is_to_be_installed_without_changing_jax(install, monkeypatch, capsys):
    recipe = "pip install jaxtyping && pip install jaxmarl --no-deps"
    monkeypatch.setitem(sys.modules, "jaxmarl", None)
    with pytest.raises(InputError, match=recipe):
        make("jaxmarl/hanabi")
    main(["doctor"])
    assert recipe in capsys.readouterr().out
