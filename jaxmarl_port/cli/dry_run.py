"""`train --dry-run`: each option's value, and where it came from."""

from collections.abc import Mapping

from jaxmarl_port.cli.parser import in_groups
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.option import flag
from jaxmarl_port.options.options import GIVEN, as_json

_WIDEST_VALUE = 20  # that is aligned


def describe_options(config: Config, files: Mapping[str, str]) -> str:
    """`files` names the file of each option that was given in one."""
    resolved, lines = config.resolved, []
    width = max(map(len, resolved.values)) + 2
    for title, options in in_groups(type(config)).items():
        lines.append(f"\n{title or 'Method'}")
        for name in options:
            value, source = resolved.values[name], resolved.sources[name]
            if name in files:
                source = source.replace(GIVEN, f"{GIVEN} in {files[name]}")
            shown = str(value if name == "sweep" else as_json(value))
            lines.append(f"  {flag(name):<{width}}  {shown:<{_WIDEST_VALUE}}  {source}")
    return "\n".join([f"The options of this {config.method} run. Nothing was trained.", *lines])
