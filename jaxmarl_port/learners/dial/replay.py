"""Draws an episode as a chart of agents by steps, in which a person can read the protocol."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl_envs.core import Caption, OptionalMembers
from jaxmarl_port.files.figures import figure_at
from jaxmarl_port.learners.dial.options import DialOptions
from jaxmarl_port.learners.dial.rollout import Episodes

_PLAIN, _ACTIVE, _DECISIVE = "#f4f4f4", "#cfe3f5", "#fdd9a0"
_CELL_INCHES = (1.15, 0.85)
_MAX_INCHES = 60.0
_NUMBERS_SHOWN = 3


class Cell(NamedTuple):
    lines: list[str]
    colour: str
    picture: np.ndarray | None  # [H, W, 3]


def describe_cell(config: DialOptions, episode: Episodes, time: int, agent: int) -> Cell:
    """What `agent` saw and did at `time`. `episode` has no axis B."""
    obs = jax.tree.map(lambda x: np.asarray(x[time, agent]), episode.obs)
    action, reward = int(episode.action[time, agent]), float(episode.reward[time, agent])
    paid = [f"reward {reward:+.3g}"] if reward else []
    if not episode.live[time, agent]:
        return Cell(["absent", *paid], _PLAIN, None)
    says = []
    if config.algo != "nocomm" and episode.speaks[time, agent]:
        sent = config.alphabet.to_symbols(episode.message[time, agent])
        says = [f"sends {config.alphabet.spell(sent)}"]
    describe = OptionalMembers.of(config.game).describe_turn
    caption = describe(time, obs, action) if describe else Caption(_sees(obs), f"action {action}")
    picture = _picture(obs, config.task.spec.channels_first)
    is_active = (caption.sees or picture is not None) if describe else says
    colour = _DECISIVE if caption.is_decisive else _ACTIVE if is_active else _PLAIN
    return Cell(list(filter(None, [caption.sees, *says, caption.does, *paid])), colour, picture)


def draw_episode(config: DialOptions, episode: Episodes, path: Path) -> None:
    n_steps, n_agents = int(np.asarray(episode.running).sum()), config.game.n_agents
    cells = {at: describe_cell(config, episode, *at) for at in np.ndindex(n_steps, n_agents)}
    has_pictures = any(cell.picture is not None for cell in cells.values())
    size = np.array([max(n_steps, 3) + 1, (1 + has_pictures) * n_agents + 1]) * _CELL_INCHES
    scale = min(1.0, _MAX_INCHES / size.max())
    with figure_at(path, size=tuple(size * scale)) as figure:
        axes = figure.subplots()
        for (time, agent), cell in cells.items():
            x, y = time + 1, agent + 1
            axes.bar(x, 0.9, width=0.94, bottom=y - 0.45, color=cell.colour)
            if cell.picture is not None:
                inset = axes.inset_axes((x - 0.4, y - 0.41, 0.8, 0.41), transform=axes.transData)
                inset.imshow(cell.picture)
                inset.set_axis_off()
            text = "\n".join(cell.lines)
            axes.text(x, y + 0.22 * has_pictures, text, ha="center", va="center", size=9 * scale)
        axes.set(
            title=f"{config.algo} on {config.env}: return {episode.reward.sum(0).mean():g}",
            xlabel=OptionalMembers.of(config.game).step_name,
            xticks=range(1, n_steps + 1),
            ylabel="agent",
            yticks=range(1, n_agents + 1),
            ylim=(n_agents + 0.5, 0.5),
        )
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)


def _sees(obs: Any) -> str:
    """The start of all that is no image, or the place of a lone 1."""
    parts = [part.ravel() for part in jax.tree.leaves(obs) if part.ndim < 3]
    if not parts:
        return ""
    numbers = np.concatenate(parts)
    if len(numbers) > _NUMBERS_SHOWN and np.count_nonzero(numbers) == 1 == numbers.max():
        return f"sees #{numbers.argmax()}"
    shown = " ".join(f"{number:.2g}" for number in numbers[:_NUMBERS_SHOWN])
    return f"sees {shown}{'…' * (len(numbers) > _NUMBERS_SHOWN)}"


def _picture(obs: Any, channels_first: bool) -> np.ndarray | None:
    """The first image of an observation: grey, or its first three channels as colours."""
    image = next((part for part in jax.tree.leaves(obs) if part.ndim == 3), None)
    if image is None:
        return None
    image = np.moveaxis(image, 0, -1) if channels_first else image
    image = image.repeat(3, axis=-1) if image.shape[-1] == 1 else image[..., :3]
    image = np.pad(image, [(0, 0), (0, 0), (0, 3 - image.shape[-1])])
    return image if image.dtype == np.uint8 else np.clip(image.astype(float), 0, 1)
