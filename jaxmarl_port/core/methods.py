"""The methods by name. Each is imported only when it is asked for."""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jaxmarl_envs.errors import InputError, require_choice
from jaxmarl_port.core.config import Config
from jaxmarl_port.user_code.names import load_code


class Method(NamedTuple):
    config: str  # module:Class
    summary: str
    game: str | None = None  # if it has no --env


METHODS = {
    "dial": Method("jaxmarl_port:DialConfig", "agents learn to communicate, by DIAL or RIAL"),
    "dmc": Method(
        "jaxmarl_port:DmcConfig", "Deep Monte Carlo learns DouDizhu by self-play", "doudizhu"
    ),
    "mappo": Method("jaxmarl_port:MappoConfig", "PPO or A2C with a central critic"),
    "ippo": Method("jaxmarl_port:IppoConfig", "PPO with a critic for each agent's own view"),
    "hts": Method("jaxmarl_port:HtsConfig", "PPO or A2C that plays while it learns (HTS-RL)"),
    "mmd": Method("jaxmarl_port:MmdConfig", "PPO whose self-play settles: magnetic mirror descent"),
    "happo": Method("jaxmarl_port:HappoConfig", "PPO in which unshared agents learn in turn"),
    "mat": Method("jaxmarl_port:MatConfig", "PPO with a transformer that acts for the whole team"),
    "commnet": Method("jaxmarl_port:CommNetConfig", "PPO in which agents hear the others' mean"),
    "ic3net": Method("jaxmarl_port:Ic3NetConfig", "PPO in which agents choose when to speak"),
    "tarmac": Method("jaxmarl_port:TarMacConfig", "PPO in which agents choose whom to hear"),
    "iql": Method("jaxmarl_port:IqlConfig", "independent Q-learning, from replay"),
    "vdn": Method(
        "jaxmarl_port:VdnConfig", "Q-learning of the sum of the agents' values, from replay"
    ),
    "qmix": Method("jaxmarl_port:QmixConfig", "Q-learning of a monotonic mix of them, from replay"),
    "pqn": Method(
        "jaxmarl_port:PqnConfig", "Q-learning of their sum, with no replay or target network"
    ),
    "masac": Method("jaxmarl_port:MasacConfig", "soft actor-critic for continuous actions"),
    "maddpg": Method("jaxmarl_port:MaddpgConfig", "deterministic actors for those; also MATD3"),
}
# Methods that are a choice of another's option.
VARIANTS = {
    "rial": ("dial", "algo", "rial"),
    "nocomm": ("dial", "algo", "nocomm"),
    "maa2c": ("mappo", "algo", "a2c"),
    "a2c": ("mappo", "algo", "a2c"),
    "ia2c": ("ippo", "algo", "a2c"),
    "matd3": ("maddpg", "algo", "matd3"),
    "iddpg": ("maddpg", "critic", "local"),
    "isac": ("masac", "critic", "local"),
    "hasac": ("masac", "teammates", "in_turn"),
}


def config_class(method: str) -> type[Config]:
    """The config of one of `METHODS`, or of a user's own method that has been imported."""
    if method in METHODS:
        return pkgutil.resolve_name(METHODS[method].config)
    for candidate in imported_configs():
        if vars(candidate).get("method") == method:
            return candidate
    raise InputError(
        f"The method {method!r} is not one of {', '.join(METHODS)}. "
        "If it is your own, name its config with --method module:Class."
    )


def find_built_in(typed: str, spelling: str = "train {} --{} {}") -> type[Config]:
    if (name := typed.lower()) in VARIANTS:  # the nearest name would train something else
        raise InputError(f"For {name}, write {spelling.format(*VARIANTS[name])}.")
    require_choice("method", name, METHODS)
    return config_class(name)


def find_variant(method: str, options: Mapping[str, object]) -> str | None:
    """The first of `VARIANTS` that a run with these `options` is."""
    fitting = (
        k for k, (base, name, x) in VARIANTS.items() if (base, x) == (method, options.get(name))
    )
    return next(fitting, None)


def load_own_config(name: str) -> type[Config]:
    """The class `module:Class`, which the user has typed or trusts."""
    cls = load_code(name)
    if not (isinstance(cls, type) and issubclass(cls, Config)):
        raise InputError(f"{name} must be a subclass of jaxmarl_port.Config.")
    return cls


def is_own(cls: type[Config]) -> bool:
    """Whether it is a user's, which may be a subclass that keeps a built-in method's name."""
    return cls.method not in METHODS or cls is not config_class(cls.method)


def is_greedy(method: str, stated: object) -> bool | None:
    """Whether a run is scored on its best actions. `stated` is its option `greedy`.

    None is for a user's own learner that does not say.
    """
    if isinstance(stated, bool):
        return stated
    return True if method in METHODS else None  # those without the option never sample


def imported_configs(base: type[Config] = Config) -> Iterator[type[Config]]:
    """Newest first."""
    for subclass in reversed(base.__subclasses__()):
        yield subclass
        yield from imported_configs(subclass)
