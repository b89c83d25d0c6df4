"""The words that a paper has for the names in code. A label of the user's own stays as typed."""

import re

from jaxmarl_port.core.methods import METHODS, VARIANTS

_METHODS = {"commnet": "CommNet", "ic3net": "IC3Net", "tarmac": "TarMAC", "hts": "HTS-RL"}
_METHODS |= {"nocomm": "NoComm"}
_GAMES = {"poker/kuhn": "Kuhn poker", "poker/leduc": "Leduc poker", "liars_dice": "Liar's dice"}
_METRICS = {"eval_return": "return", "wp": "win rate", "adp": "average difference in points"}
_WORDS = {"lr": "learning rate", "doudizhu": "DouDizhu", "v": "vs"}
_WORDS |= {x: x.upper() for x in ("mpe", "smax", "lbf", "rware", "mnist", "gru", "gae", "kl")}
_VALUES = {"true": "on", "false": "off"}
_SETTING = re.compile(r"([a-z_]\w*)=([^\s,()]+)")


def method_words(label: str, family: str, variant: str | None = None) -> str:
    """From "mappo lr=0.001" to "MAPPO, learning rate 0.001". A `variant` has its own name."""
    head, _, rest = label.partition(" ")
    if head in METHODS and _is_settings(rest):
        if variant and VARIANTS[variant][0] == head:
            implied = "=".join(VARIANTS[variant][1:])
            head, rest = variant, " ".join(word for word in rest.split() if word != implied)
        head = _METHODS.get(head, head.upper())
    elif (code := re.fullmatch(r"[\w.]+:(\w+?)(Config)?", head)) and _is_settings(rest):
        head = code[1]
    else:
        head, rest = family, label.removeprefix(family)
    return with_setting(head, rest)


def game_words(game: str, env: str) -> str:
    """From "mpe/simple_spread" to "MPE simple spread"."""
    if game.partition(" ")[0] != env:
        return game
    name = _GAMES.get(env) or capitalized(_spaced(env.rpartition(":")[2]))
    return with_setting(name, game.removeprefix(env))


def metric_words(metric: str) -> str:
    return _METRICS.get(metric) or _spaced(metric)


def with_setting(name: str, setting: str) -> str:
    words = setting_words(setting)
    return f"{name} {words}".rstrip() if words == setting.strip() else f"{name}, {words}"


def setting_words(setting: str) -> str:
    """From "lr=0.001 n_envs=8" to "learning rate 0.001, 8 envs". Anything else stays."""
    if (inner := re.fullmatch(r"\s*\((.*)\)", setting)) and _is_settings(inner[1]):
        setting = inner[1]
    if not _is_settings(setting):
        return setting.strip()
    return ", ".join(
        f"{value} {_spaced(name[2:])}"
        if name.startswith("n_")
        else f"{_spaced(name)} {_VALUES.get(value.lower(), value)}"
        for name, value in _SETTING.findall(setting)
    )


def capitalized(words: str) -> str:
    return words[:1].upper() + words[1:]


def _is_settings(text: str) -> bool:
    return not _SETTING.sub("", text).strip(" ,")


def _spaced(name: str) -> str:
    return " ".join(_WORDS.get(word, word) for word in re.split("[_/]", name) if word) or name
