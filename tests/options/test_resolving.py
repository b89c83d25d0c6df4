"""A value is the one given, or else the declared default, or else the presets'."""

import contextlib
import dataclasses
import random
from dataclasses import dataclass, replace

import pytest

from jaxmarl_envs.mpe import SimpleSpread
from jaxmarl_envs.switch import SwitchRiddle
from jaxmarl_port import (
    DialConfig,
    HappoConfig,
    InputError,
    MappoConfig,
    PqnConfig,
    QmixConfig,
    option,
)
from jaxmarl_port.core.methods import METHODS, config_class
from jaxmarl_port.options.option import BY_PRESET
from jaxmarl_port.options.options import describe
from jaxmarl_port.runner.resume import reconcile
from jaxmarl_port.storage.folder import RunFolder

CONFIGS = [config_class(method) for method in METHODS]


class Ablated(SimpleSpread):
    pass


class WithAnOption(SimpleSpread):
    def __init__(self, blind=False, **options):
        super().__init__(**options)


class Kickabout(WithAnOption):
    family, scenario = "football", "in_the_park"


def spread_without_options():
    return SimpleSpread()


def continuous_spread(**options):
    return SimpleSpread(continuous_actions=True, **options)


def spread_of_its_own_variant(variant="hard"):
    return SimpleSpread()


def couples(n_agents=2):
    return SwitchRiddle(n_agents=2 * n_agents)


@pytest.mark.parametrize("cls", [MappoConfig, PqnConfig, DialConfig])
@pytest.mark.parametrize("change", [{"preset": "paper"}, {"env": "levers"}])
def test_after_replace_the_presets_follow(cls, change):
    original = cls(width=24)
    assert replace(original, **change) == cls(width=24, **change)
    assert replace(original, **change).as_json() != original.as_json() | change


def test_replace_keeps_a_change_that_equals_the_value_before():
    fast, paper = MappoConfig(), MappoConfig(preset="paper")
    assert fast.gru_layers != paper.gru_layers
    kept = replace(replace(fast, gru_layers=fast.gru_layers), preset="paper")
    assert kept == replace(fast, preset="paper", gru_layers=0)
    assert kept.gru_layers == 0


def test_a_config_is_still_a_dataclass_of_the_values_that_run():
    config = MappoConfig(width=24)
    values = dataclasses.asdict(config)
    assert (values["lr"], values["gamma"], vars(config)["width"]) == (6e-3, 0.85, 24)
    assert MappoConfig(**values | {"lr": 0.5}) == replace(config, lr=0.5)
    by_field = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    assert MappoConfig(**by_field | {"lr": 0.5}).lr == 0.5


@pytest.mark.parametrize("cls", [MappoConfig, QmixConfig, DialConfig])
@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("mpe/simple_spread", "jaxmarl_envs.mpe:SimpleSpread"),
        ("mpe/simple_spread", f"{__name__}:Ablated"),
        ("switch", "jaxmarl_envs.switch:SwitchRiddle"),
    ],
)
def test_a_game_is_tuned_alike_under_any_name(cls, preset, name, path):
    by_name = cls(env=name, preset=preset).as_json()
    assert by_name | {"env": path} == cls(env=path, preset=preset).as_json()


@pytest.mark.parametrize(
    "factory", ["spread_without_options", "continuous_spread", "spread_of_its_own_variant"]
)
def test_a_factory_gets_no_option_that_it_cannot_pass_on(factory):
    paper = MappoConfig(env=f"{__name__}:{factory}", preset="paper")
    assert (paper.env_options, paper.activation) == (None, "tanh")
    assert "variant='paper'" in paper.resolved.remarks[0]


def test_a_game_may_declare_a_family_whose_options_and_scenarios_it_lacks():
    config = HappoConfig(env=f"{__name__}:Kickabout", preset="paper")
    assert (config.env_options, config.epochs) == (None, 15)


def test_a_users_game_keeps_its_size_and_gets_the_tuning_for_it():
    assert MappoConfig(env=f"{__name__}:WithAnOption", preset="paper").env_options
    riddle = DialConfig(env=f"{__name__}:couples", preset="fast")
    assert riddle.game.n_agents == 4
    assert riddle.population == DialConfig(n_agents=4, preset="fast").population > 1


@pytest.mark.parametrize("cls", CONFIGS)
def test_a_value_stands_in_one_place(cls):
    """The methods that others subclass, as a subclass's default is meant to beat the presets."""
    known = describe(cls)
    in_rows = {name for row in cls.preset_rows for name in row.values}
    declared = {name for name, spec in known.items() if spec.default is not BY_PRESET}
    assert in_rows & declared == ({"critic"} if cls.method == "ippo" else set())
    assert in_rows <= {name for other in CONFIGS for name in describe(other)}  # no misspelling
    assert cls().resolved.values.keys() == known.keys()


def test_a_default_that_a_subclass_declares_beats_the_presets_and_keeps_the_limits():
    @dataclass(frozen=True, kw_only=True)
    class Own(MappoConfig):
        epochs: int = 3
        gamma = 0.5
        lr: float = option(0.25, "its own", above=0)

    for preset in ("fast", "paper"):
        assert (Own(preset=preset).epochs, Own(preset=preset).gamma, Own().lr) == (3, 0.5, 0.25)
    assert (Own(epochs=5).epochs, Own(gamma=0.1).gamma) == (5, 0.1)
    with pytest.raises(InputError, match="--epochs must be at least 1"):
        Own(epochs=0)
    with pytest.raises(InputError, match="--epochs has no use with --algo a2c"):
        Own(algo="a2c").as_json()


@pytest.mark.parametrize("cls", CONFIGS)
def test_what_is_given_runs_or_is_refused(cls):
    chance, known, n_resolved = random.Random(cls.method), describe(cls), 0
    values = {bool: [True, False], int: [1, 2, 3, 5, 8], float: [0.25, 0.5]}
    names = [name for name, spec in known.items() if spec.stored and spec.kind in values]
    names += [name for name, spec in known.items() if spec.choices and name != "engine"]
    is_continuous = cls.method in ("masac", "maddpg")  # their default game suits them
    game = {"env": "switch"} if "env" in known and not is_continuous else {}
    for _ in range(60):
        given = {
            name: chance.choice(known[name].choices or values[known[name].kind])
            for name in chance.sample(names, 3)
        }
        try:
            resolved = cls(**game, **given).as_json()
        except InputError:
            continue
        assert given.items() <= resolved.items()
        n_resolved += 1
    assert n_resolved > 20


@pytest.mark.parametrize(
    ("config", "remark"),
    [
        (MappoConfig(n_envs=63), "--minibatches is 1, as the preset's 4 does not divide the 1575"),
        (QmixConfig(rollout=7), "--chunk is 7, as the preset's 8 does not divide --rollout 7"),
        (QmixConfig(steps=2048), "--learning-starts is 1024, as the preset's 5000 is over half"),
        (PqnConfig(lr=0.5, sweep="lr=0.1,0.2"), "--sweep takes the place of --lr 0.5"),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_value_that_gives_way_is_told(config, remark):
    assert config.resolved.remarks[0].startswith(remark)
    assert not type(config)().resolved.remarks


class OnLevers:
    env = "levers"
    width = 24


@dataclass(frozen=True, kw_only=True)
class Mixed(OnLevers, MappoConfig):
    steps: int = 2e5
    floor: float = 3.0
    resolution: int = option(84, "a name that a user may well choose")
    label: str = dataclasses.field(default_factory=lambda: "made")


def test_a_subclass_may_be_written_as_any_dataclass_is():
    assert Mixed(floor=5).floor == replace(Mixed(), floor=5).floor == 5
    config = Mixed(resolution=42)
    assert (config.width, config.n_envs, config.label, config.resolution) == (24, 2048, "made", 42)
    assert (config.total_updates, type(config.steps)) == (98, int)
    assert Mixed(env="mpe/simple_spread").n_envs == MappoConfig().n_envs


def test_a_default_that_a_user_declares_is_checked_and_compared_on_a_resume(tmp_path):
    def own(gamma):
        return dataclass(frozen=True, kw_only=True)(type("Own", (MappoConfig,), {"gamma": gamma}))

    with pytest.raises(InputError, match="--gamma must be at most 1"):
        own(1.5)()
    RunFolder(tmp_path).write_config(own(0.5)())
    with pytest.raises(InputError, match=r"--gamma is 0\.25 but was 0\.5"):
        reconcile(own(0.25)(out=tmp_path, resume=True), RunFolder(tmp_path))


@pytest.mark.parametrize(
    ("cls", "began", "given", "refusal"),
    [
        (DialConfig, {"rms_decay": None}, {"rms_decay": None}, None),
        (DialConfig, {"n_agents": 4}, {"env_options": "n_agents=4"}, None),
        (DialConfig, {"algo": "nocomm", "sweep": "lr=0.1,0.2"}, {"sweep": "lr=0.1,0.2"}, None),
        (MappoConfig, {"preset": "paper", "env_options": "n_agents=4"}, {}, None),
        (MappoConfig, {"gru_layers": 1, "chunk": 5}, {"chunk": 5}, None),
        (MappoConfig, {"critic_lr": 0.1}, {"critic_lr": None}, "--critic-lr is None but was"),
        (MappoConfig, {"sweep": "lr=0.1,0.2"}, {"lr": 0.1}, "--lr is 0.1 but was swept"),
        (MappoConfig, {"env_options": "n_agents=4"}, {"env_options": "n_agents=2"}, "--env-op"),
    ],
)
def test_a_resume_compares_just_what_is_given(cls, began, given, refusal, tmp_path):
    first, folder = cls(**began, out=tmp_path, resume=True), RunFolder(tmp_path)
    folder.write_config(first)
    again = cls(**given, out=tmp_path, resume=True)
    with pytest.raises(InputError, match=refusal) if refusal else contextlib.nullcontext():
        assert reconcile(again, folder) == first
