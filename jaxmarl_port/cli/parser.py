"""Flags made from `Options` classes, with errors that offer the nearest name."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.option import BY_PRESET, ENVIRONMENT, Option, flag
from jaxmarl_port.options.options import Options, SomeOptions, describe

_PLACEHOLDERS = {"int": "N", "float": "X", "str": "NAME", "Path": "PATH"}


class Parser(argparse.ArgumentParser):
    """Collects only the flags that were typed, as text. The `Options` class checks them."""

    def __init__(self, program: str, description: str | None) -> None:
        super().__init__(
            prog=program,
            description=description,
            allow_abbrev=False,  # a new option would break programs that abbreviate
            argument_default=argparse.SUPPRESS,
        )
        self.options: type[Options] | None = None
        self._flags: dict[str, argparse.Action] = {}
        # argparse takes -1e-3 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_options(self, options: type[Options]) -> None:
        is_method = issubclass(options, Config)
        for title, specs in in_groups(options).items():
            group = self.add_argument_group(title or "Method") if title or is_method else self
            for name, spec in specs.items():
                self._flags[name] = group.add_argument(
                    flag(name), help=spec.help.replace("%", "%%"), **_shape_of(spec)
                )
        self.options = options

    def format_help(self) -> str:
        """Only now are the defaults worked out, as that may build a game."""
        if self.options is not None:
            defaults, rows = self.options(), self.options.preset_rows
            varying = {name for row in rows if row.facts or row.tests for name in row.values}
            specs = describe(self.options)
            for name, action in self._flags.items():
                default = getattr(defaults, name)
                notes = [f"default: {default}"] * (default is not None)
                notes += ["depends on the preset or the game"] * (
                    name in varying and specs[name].default is BY_PRESET
                )
                action.help = f"{action.help} ({'; '.join(notes).replace('%', '%%')})".removesuffix(
                    " ()"
                )
        return super().format_help()

    def read(self, arguments: Sequence[str]) -> dict[str, Any]:
        flags = [name for name in self._option_string_actions if name.startswith("--")]
        for argument in arguments:
            if argument == "--":
                break
            typed = argument.partition("=")[0]
            if typed.startswith("--") and typed not in flags:
                near = difflib.get_close_matches(typed.lower(), flags, n=1)
                hint = f"Did you mean {near[0]}?" if near else f"See {self.prog} --help."
                raise InputError(f"There is no option {typed}. {hint}")
        if "--" in arguments:
            return vars(self.parse_args(arguments))
        return vars(self.parse_intermixed_args(arguments))

    def read_with(
        self, options: type[SomeOptions], arguments: Sequence[str]
    ) -> tuple[dict[str, Any], SomeOptions]:
        """The arguments that were added by hand, and the `options`."""
        self.add_options(options)
        flags = self.read(arguments)
        own = {name: flags.pop(name) for name in flags.keys() - describe(options)}
        return own, options(**flags)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def in_groups(options: type[Options]) -> dict[str, dict[str, Option]]:
    """By title: the environment's, the method's own, and then those of every run."""
    specs = describe(options)
    common = {spec.group for spec in describe(Config).values()}
    titles = sorted(
        dict.fromkeys(spec.group for spec in specs.values()),
        key=lambda title: (title != ENVIRONMENT, title in common, title != ""),
    )
    return {title: {k: x for k, x in specs.items() if x.group == title} for title in titles}


def _shape_of(spec: Option) -> dict[str, Any]:
    if spec.is_list:
        return {"nargs": "+", "action": "extend", "metavar": spec.metavar}
    if spec.reader is not None:
        return {"action": "append", "metavar": spec.metavar or "NAME=X,Y"}
    if spec.kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    return {"metavar": spec.metavar or "|".join(spec.choices) or _PLACEHOLDERS[spec.kind.__name__]}
