"""Flags made from `Options` classes, with errors that offer the nearest name."""

import argparse
import difflib
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.options import ENVIRONMENT, Options, describe, flag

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
        self._options: type[Options] | None = None
        self._flags: dict[str, argparse.Action] = {}
        # argparse takes -1e-3 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def add_options(self, options: type[Options]) -> None:
        """In groups: the environment's, the method's own, and then those of every run."""
        specs = describe(options)
        common = {spec.group for spec in describe(Config).values()}
        titles = sorted(
            dict.fromkeys(spec.group for spec in specs.values()),
            key=lambda title: (title != ENVIRONMENT, title in common, title != ""),
        )
        is_method = issubclass(options, Config)
        groups = {
            t: self.add_argument_group(t or "Method") if t or is_method else self for t in titles
        }
        for name, spec in specs.items():
            shape: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
            if spec.reader is not None:
                shape = {"action": "append", "metavar": spec.metavar or "NAME=X,Y"}
            elif spec.kind is not bool:
                shown = spec.metavar or "|".join(spec.choices)
                shape = {"metavar": shown or _PLACEHOLDERS[spec.kind.__name__]}
            self._flags[name] = groups[spec.group].add_argument(
                flag(name), help=spec.help.replace("%", "%%"), **shape
            )
        self._options = options

    def format_help(self) -> str:
        """Only now are the defaults worked out, as that may build a game."""
        if self._options is not None:
            defaults, by_game = self._options(), self._options.defaults_by_game()
            for name, action in self._flags.items():
                default = getattr(defaults, name)
                notes = [f"default: {default}"] * (default is not None)
                notes += ["depends on the game"] * (name in by_game)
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

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")
