"""`jaxmarl-port replay DIR --out FILE`."""

from dataclasses import dataclass
from pathlib import Path

import jax

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import PolicyOptions
from jaxmarl_port.api.runs import load_policy
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.options.option import option


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(PolicyOptions):
    """Writes one episode of a stored policy, for a person to look at."""

    episode: int = option(0, "another number gives another episode", minimum=0)


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port replay", ReplayOptions.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="what to write")
    parser.add_options(ReplayOptions)
    flags = parser.read(arguments)
    folder, out = flags.pop("folder"), flags.pop("out")
    options = ReplayOptions(**flags)
    chosen = {name: value for name, value in options.as_json().items() if name != "episode"}
    policy = load_policy(folder, **chosen)
    if not hasattr(policy, "replay"):
        raise InputError("This method's policy cannot be replayed. Give it replay(key, path).")
    policy.replay(jax.random.key(options.episode), out)
    print(f"Wrote {out}")
    return 0
