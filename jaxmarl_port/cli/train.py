"""`jaxmarl-port train METHOD`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from jaxmarl_envs.errors import InputError, located
from jaxmarl_port.api.runs import train
from jaxmarl_port.cli.dry_run import describe_options
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.config import Config, given_sweep
from jaxmarl_port.core.methods import METHODS, find_built_in, load_own_config
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.toml import read_config_file
from jaxmarl_port.report.table import format_table
from jaxmarl_port.runner.compile_ahead import TARGETS, AbsentGpu, compile_ahead
from jaxmarl_port.runner.cuda import describe_mismatch
from jaxmarl_port.runner.launch import as_it_would_run
from jaxmarl_port.storage.trust import code_named_in, require_consent, require_typed
from jaxmarl_port.xla.eager import is_eager


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print("usage: jaxmarl-port train METHOD [--help]\n")
        summaries = {name: method.summary for name, method in METHODS.items()}
        for name, summary in (summaries | {"module:Class": "a config of your own"}).items():
            print(f"  {name:<14}{summary}")
        return 0
    if not arguments or arguments[0].startswith("-"):
        raise InputError(f"Name a method first: jaxmarl-port train {'|'.join(METHODS)}.")
    method, *flags = arguments
    config = load_own_config(method) if ":" in method else find_built_in(method)
    return train_from_flags(config, f"jaxmarl-port train {method}", flags)


def train_from_flags(options: type[Config], program: str, arguments: list[str]) -> int:
    parser = Parser(program, options.__doc__)
    parser.usage = "%(prog)s [OPTION ...]"
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML of options; flags win")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--dry-run",
        action="store_true",
        help="train nothing: print each option's value, and where it came from",
    )
    instead.add_argument(
        "--compile-for",
        metavar="|".join(TARGETS),
        help="train nothing: compile for this GPU, which need not be here, and print the memory "
        "that it needs; --out gets XLA's dumps",
    )
    parser.add_options(options)
    flags = parser.read(arguments)
    target = flags.pop("compile_for", None)
    if target is not None and (mismatch := describe_mismatch()):  # whatever JAX_PLATFORMS says
        raise InputError(mismatch)
    gpu = None if target is None else AbsentGpu(target)  # before a config starts JAX
    path, is_dry = flags.pop("config", None), flags.pop("dry_run", False)
    from_file = _read_file(path, options, flags) if path else {}
    config = options(**from_file | flags)
    for name in flags.keys() & set(sweep.names if (sweep := given_sweep(config)) else ()):
        raise InputError(f"{flag(name)} is also swept. Leave one of them out.")
    if is_dry:
        print(describe_options(as_it_would_run(config), dict.fromkeys(from_file, str(path))))
        return 0
    if gpu is not None:
        if config.debug or is_eager():
            raise InputError(
                "--compile-for compiles, which --debug and JAX_DISABLE_JIT turn off. Use only one."
            )
        print(compile_ahead(config, gpu))
        return 0
    return train_and_print(config)


def _read_file(path: Path, options: type[Config], flags: Collection[str]) -> dict[str, Any]:
    """Those of its options that no flag replaces."""
    values = {k: x for k, x in read_config_file(path, options).items() if k not in flags}
    with located(f"In {path}"):
        require_consent(code_named_in(values, options), "Its")
        require_typed(values, flags)
    return values


def train_and_print(config: Config) -> int:
    """Returns the exit status."""
    run = train(config)

    if not config.process_id:
        print(format_table(run.summary))
        verb = "Started" if config.debug or is_eager() else "Compiled"
        print(
            f"{verb} in {run.summary['compile_s']:.1f} s and trained in "
            f"{run.summary['train_s']:.1f} s. The run is in {run.folder}"
        )
    return 1 if run.summary["failed"] else 0
