"""Refusals of a run that would spend its budget without learning, in any setting of a sweep."""

from typing import Any

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config


def by_setting(config: Config, name: str) -> list[Any]:
    """The option's value in each setting, of which a run without a sweep has one."""
    settings = config.sweep.settings if config.sweep else [{}]
    return [setting.get(name, getattr(config, name)) for setting in settings]


def require_rate(config: Config, rises: bool = False) -> None:
    """If the rate `rises`, it moves from `lr` to `final_lr` after the first update."""
    rates = by_setting(config, "lr")
    later = by_setting(config, "final_lr") if rises and config.total_updates > 1 else rates
    if not all(first or last for first, last in zip(rates, later, strict=True)):
        fix = "Take 0 out of --sweep." if any(rates) else "Give a rate above 0."
        raise InputError(f"With --lr 0 the policy would never change. {fix}")
