"""The values that DIAL and RIAL take for the options left out."""

from collections.abc import Callable
from typing import cast

from gymnasium.spaces import Dict

from jaxmarl_envs.referential import Referential
from jaxmarl_port.core.config import Config
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.networks.encoders import form_of
from jaxmarl_port.options.presets import Table, other_than, when


def _of_the_game(size: str) -> Callable[[DialOptions], int | None]:
    """So that a run records it. A user's factory may mean something else by that option."""
    return lambda config: config.preset_fact(size) if config.game_parameters.are_ours else None


def _images(config: DialOptions) -> bool:
    space = config.task.spec.observation_space
    return not isinstance(space, Dict) and form_of(space) == "image"


def _over_three_agents(config: DialOptions) -> bool:
    """In the riddle, or wherever the user has asked for so many."""
    asked = config.game_options.get("n_agents", config.n_agents) or 0
    return (
        config.preset_fact("n_agents") if config.preset_fact("family") == "switch" else asked
    ) > 3


def _referential(config: DialOptions) -> Referential:
    return cast(Referential, config.task.env)


def _leaves_bits_out(config: DialOptions) -> bool:
    return "message_bits" not in config.given_options


def _ours(config: DialOptions) -> bool:
    """A user's game may name the family, and have other members."""
    return isinstance(config.task.env, Referential)


def _symbols(config: DialOptions) -> bool:
    return config.vocabulary is not None


_EVERY_PRESET = (
    *Config.preset_rows,
    # The paper's network and training.
    when()
    .use(seeds=8, updates=1000, batch_size=32, population=1, final_episodes=10_000)
    .use(n_agents=None, max_steps=None, channel="limited", noise=2.0, final_noise=None)
    .use(vocabulary=None, message_length=None, temperature=None)
    .use(logit_penalty=None, listening_loss=None, penalties_from=None)
    .use(encoder="linear", layers=2, width=128, gru_init=0.08, action_input=True)
    .use(batch_norm=True, output_norm=True)
    .use(epsilon=0.05, epsilon_decay=1.0, gamma=1.0, target_network=True, target_every=100)
    .use(optimizer="rmsprop", lr=5e-4, final_lr=None, rms_decay=None, momentum=None)
    .use(max_grad_norm=10.0, max_grad_value=None),
    when(family="switch").use(
        n_agents=_of_the_game("n_agents"), max_steps=_of_the_game("max_steps")
    ),
    when(says_who_hears=False).use(channel="broadcast"),
    when(family=("digits", "mnist")).use(channel="broadcast"),
    when(_images).use(encoder="mlp"),
    when(_images, has_pixels=True).use(encoder="cnn"),
)

# From the authors' Lua code. It clips each number at 10, on a loss that is half of ours.
_PAPER = (
    when(preset="paper").use(
        updates=5000, output_norm=False, max_grad_value=20.0, max_grad_norm=1e9
    ),
    when(preset="paper", optimizer="rmsprop").use(momentum=0.0),
    when(_over_three_agents, preset="paper").use(updates=50_000, eval_every=100),
    when(preset="paper", family="digits").use(updates=50_000, noise=0.5, eval_every=100),
    when(preset="paper", family="mnist", scenario="multi_step").use(
        updates=50_000, noise=0.5, eval_every=100
    ),
    when(preset="paper", family="mnist", scenario="colour_digit").use(
        updates=20_000, eval_every=100
    ),
)

_FAST_RIDDLE = {"preset": "fast", "algo": "dial", "family": "switch"}
# A small network that takes large steps. Exploration starts wide, to find a protocol, and fades.
_RIDDLE = (
    when(**_FAST_RIDDLE)
    .use(width=32, layers=1, gru_init=0.2, epsilon=0.2, epsilon_decay=0.998, target_every=25)
    .use(optimizer="adam", lr=1e-2, rms_decay=0.99, momentum=0.5)
)
# More prisoners need longer exploration and a falling rate. At width 32 some seeds stall.
FAST_LARGER_RIDDLE = (
    _RIDDLE.use(width=64, epsilon_decay=0.9993, lr=6e-3, final_lr=1e-4, momentum=0.9)
    .use(eval_every=100, eval_episodes=512, final_episodes=100_000)
    .values
)
_FAST = (
    when(preset="fast").use(width=64, lr=1e-3, batch_norm=False),
    when(_over_three_agents, preset="fast").use(batch_size=128, updates=5000),
    _RIDDLE,
    when(_over_three_agents, **_FAST_RIDDLE).use(**FAST_LARGER_RIDDLE),
    # The first quarter reaches the plateau at 0.91, where a first visit sends the same whatever it
    # heard. The penalties then push teams off it, up or down, and selection keeps those that rise.
    when(**_FAST_RIDDLE, n_agents=4)
    .use(updates=9000, population=4, width=32, epsilon_decay=0.99982)
    .use(listening_loss=8e-4, logit_penalty=3e-5, penalties_from=0.25),
)

# Under the paper's fixed noise the first bit saturates, and the other three repeat it. Faint noise
# lets all ten digits find different real-valued codes, which rising noise then forces into bits.
_RISING_NOISE = {"noise": 0.05, "final_noise": 4.0}
_FOR_MANY_BITS = (
    when()
    .use(updates=5000, batch_size=256, epsilon=0.4, optimizer="adam", lr=5e-3, eval_every=50)
    .use(width=32, layers=1, gru_init=0.3, action_input=False, batch_norm=True)
).values
# Only the last step pays, whatever was done before, so earlier values need not be learned.
_LAST_STEP_ALONE = {"gamma": 0.0, "target_network": False}
_TUNED = {"preset": other_than("paper")}
_BY_GAME = (
    when(preset="rising-noise").use(**_RISING_NOISE, **_FOR_MANY_BITS),
    # The penalty lets two digits that share a code part again.
    when(**_TUNED, algo="dial", family="digits").use(
        **_RISING_NOISE, **_FOR_MANY_BITS, **_LAST_STEP_ALONE, logit_penalty=1e-5
    ),
    when(**_TUNED, family="mnist")
    .use(**_FOR_MANY_BITS, **_LAST_STEP_ALONE)
    .use(eval_every=250, eval_episodes=512),
    when(**_TUNED, family="mnist", scenario="colour_digit").use(
        updates=2000, batch_size=64, lr=3e-3, final_lr=2e-4
    ),
    when(**_TUNED, family="mnist", scenario="multi_step").use(
        updates=10_000, epsilon=0.2, lr=1e-2, final_lr=1e-3
    ),
    when(**_TUNED, algo="dial", family="mnist").use(**_RISING_NOISE),
    when(**_TUNED, algo="dial", family="mnist", scenario="multi_step").use(logit_penalty=1e-6),
    # RIAL's messages explore too, and learn only from the values of later steps.
    when(**_TUNED, algo="rial", family="mnist").use(
        epsilon=0.1, gamma=1.0, target_network=True, target_every=25, action_input=True, lr=3e-3
    ),
    # The best silent policies differ by little, so they need precise values to tell apart.
    when(**_TUNED, algo="nocomm").use(batch_norm=False, target_every=25, final_lr=5e-5),
)

_REFERENTIAL = (
    when(**_TUNED, family="referential").use(**_FOR_MANY_BITS),
    when(**_TUNED, algo="dial", family="referential").use(**_RISING_NOISE),
    # With no symbols to spare, two objects often end with one message.
    when(_ours, _leaves_bits_out, algo=("dial", "rial"), family="referential").use(
        vocabulary=lambda config: 2 * _referential(config).values
    ),
)
_SYMBOLS = (
    when(_symbols).use(message_length=1),
    when(_ours, _symbols, family="referential").use(
        message_length=lambda config: _referential(config).attributes
    ),
    when(_symbols, algo="dial").use(temperature=1.0, noise=1.0, final_noise=None),
    # Under full noise from the start, all the symbols of a message come to say the same thing.
    when(_symbols, **_TUNED, algo="dial", family=other_than("switch")).use(
        noise=0.0, final_noise=1.5, logit_penalty=5e-5
    ),
    when(_symbols, **_TUNED, algo="dial", family=other_than("switch", "digits", "mnist"))
    .use(**_FOR_MANY_BITS)
    .use(updates=4000, batch_size=128, width=64, epsilon=0.3),
)

PRESETS: Table = (*_EVERY_PRESET, *_PAPER, *_FAST, *_BY_GAME, *_REFERENTIAL, *_SYMBOLS)
