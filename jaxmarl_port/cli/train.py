"""`jaxmarl-port train METHOD`."""

from pathlib import Path

from jaxmarl_envs.errors import InputError, require_choice
from jaxmarl_port.api.runs import train
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.core.config import Config
from jaxmarl_port.core.config_file import read_config_file
from jaxmarl_port.core.methods import METHODS, config_class, load_own_config
from jaxmarl_port.core.options import flag
from jaxmarl_port.report.table import format_table
from jaxmarl_port.runner.compile_ahead import TARGETS, AbsentGpu, compile_ahead
from jaxmarl_port.runner.cuda import describe_mismatch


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
    if ":" in method:
        config = load_own_config(method)
    else:
        require_choice("method", method.lower(), METHODS)
        config = config_class(method.lower())
    return train_from_flags(config, f"jaxmarl-port train {method}", flags)


def train_from_flags(options: type[Config], program: str, arguments: list[str]) -> int:
    parser = Parser(program, options.__doc__)
    parser.usage = "%(prog)s [OPTION ...]"
    parser.add_argument("--config", type=Path, metavar="FILE", help="TOML of options; flags win")
    parser.add_argument(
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
    from_file = read_config_file(flags.pop("config"), options) if "config" in flags else {}
    config = options(**from_file | flags)
    for name in flags.keys() & set(config.sweep.names if config.sweep else ()):
        raise InputError(f"{flag(name)} is also swept. Leave one of them out.")
    if gpu is not None:
        print(compile_ahead(config, gpu))
        return 0
    return train_and_print(config)


def train_and_print(config: Config) -> int:
    """Returns the exit status."""
    run = train(config)

    if not config.process_id:
        print(format_table(run.summary))
        print(
            f"Compiled in {run.summary['compile_s']:.1f} s and trained in "
            f"{run.summary['train_s']:.1f} s. The run is in {run.folder}"
        )
    return 1 if run.summary["failed"] else 0
