"""`jaxmarl-port export` and `record`."""

from dataclasses import dataclass
from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import PlayingOptions, PolicyOptions
from jaxmarl_port.api.runs import open_run
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.doudizhu.douzero import export_douzero
from jaxmarl_port.export.episodes import require_algorithm
from jaxmarl_port.export.onnx_model import export_onnx, require_converter
from jaxmarl_port.export.record import record_episodes
from jaxmarl_port.files.disk import output_format
from jaxmarl_port.files.figures import printable
from jaxmarl_port.learners.dmc.options import DmcOptions
from jaxmarl_port.learners.dmc.stored import SHIPPED_POLICY, find_run
from jaxmarl_port.options.option import flag, option
from jaxmarl_port.runner.compilation import enable_compilation_cache, mending_cache
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.tasks.changes import playing_with


@dataclass(frozen=True, kw_only=True)
class ExportOptions(PolicyOptions):
    """Writes one seed's greedy policy as an ONNX model, or a dmc run's as DouZero's weights."""


def export(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port export", ExportOptions.__doc__)
    runs = "a run folder; by default the shipped DouDizhu policy"
    files = "FILE.onnx, or a folder for DouZero's three .ckpt files"
    parser.add_argument(
        "folder", type=find_run, nargs="?", default=SHIPPED_POLICY, metavar="DIR", help=runs
    )
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help=files)
    given, options = parser.read_with(ExportOptions, arguments)
    folder, out = given["folder"], given["out"].expanduser()
    if RunFolder(folder).read_identity().method == DmcOptions.method:
        _export_doudizhu(folder, out, options)
        return 0
    output_format(out, ("onnx",))
    run = _open(folder, options)
    require_algorithm(run, "exported to ONNX")
    require_converter()
    with mending_cache():
        model = export_onnx(run, options.seed, out)
    print(f"Wrote {printable(str(out))}, which acted as the policy in {model.n_checked:,} steps.")
    for kind, arrays in (("input", model.inputs), ("output", model.outputs)):
        for name, form in arrays.items():
            print(f"  {kind:<7}{printable(name):<13} {form}")
    return 0


def _export_doudizhu(folder: Path, out: Path, options: ExportOptions) -> None:
    if out.suffix.lower() == ".onnx":
        raise InputError(
            f"{folder} is a dmc run, which cannot be exported to ONNX. For DouZero's weights, give "
            "--out a folder. For a model, name a run of another method, such as mappo."
        )
    defaults = ExportOptions().for_loading | {"seed": options.seed}
    for name, value in options.for_loading.items():
        if value != defaults[name]:
            raise InputError(f"{flag(name)} is for export to ONNX. Leave it out.")
    for path in export_douzero(folder, out, seed=options.seed):
        print(f"Wrote {path}")


@dataclass(frozen=True, kw_only=True)
class RecordOptions(PlayingOptions, PolicyOptions):
    """Writes the episodes on which eval scores one seed, step by step, for offline learning."""

    episodes: int | None = option(
        None, "how many; by default as in the summary", minimum=1, maximum=2**30
    )


def record(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port record", RecordOptions.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="FILE.npz")
    given, options = parser.read_with(RecordOptions, arguments)
    out = given["out"].expanduser()
    output_format(out, ("npz",))
    run = _open(given["folder"], options)
    require_algorithm(run, "recorded")
    run.reopening.require_same_pools(run.config)
    run = playing_with(run, options.greedy, options.env_options)
    n_episodes = options.episodes or run.config.final_episodes
    with mending_cache():
        recorded = record_episodes(run, options.seed, n_episodes, out)
    print(
        f"Wrote {printable(str(out))}: {n_episodes:,} episodes, {recorded.n_steps:,} steps, "
        f"eval_return {recorded.mean_return:.6g}"
    )
    return 0


def _open(folder: Path, options: PolicyOptions) -> StoredRun:
    """One setting of it."""
    enable_compilation_cache()
    loading = {name: x for name, x in options.for_loading.items() if name != "seed"}
    return open_run(folder, **loading).setting_at(0)
