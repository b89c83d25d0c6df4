"""`jaxmarl-port protocol DIR`."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.acting.actor import voice_of
from jaxmarl_port.api.options import PolicyOptions, env_options_option
from jaxmarl_port.api.runs import open_run
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import figure_at, figure_format, printable
from jaxmarl_port.learners.actor_critic.talking import GatedTeam
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES
from jaxmarl_port.learners.protocol.tables import MOST_ROWS, Protocol, Table
from jaxmarl_port.learners.protocol.vectors import Speakers, read_vectors
from jaxmarl_port.options.option import option
from jaxmarl_port.report.drawing import draw_histogram
from jaxmarl_port.report.table import align
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.tasks.changes import playing_with

_BAR_CHARACTERS = 50
_CELL_INCHES, _LETTER_INCHES = (0.55, 0.22), 0.09
_MOST_INCHES = 100.0
_FEWEST_ROWS = 11  # that a figure has the height for
_STRIPES = 100  # in a cell
_MOST_COLOURS, _REST = 32, "others"


@dataclass(frozen=True, kw_only=True)
class ProtocolOptions(PolicyOptions):
    """Shows what a team of DIAL, RIAL, CommNet, IC3Net or TarMAC says, and what that is worth."""

    agent: int = option(1, "whose messages the tables show, from 1", minimum=1)
    episodes: int = option(4096, "to count over", minimum=1, maximum=10**6)
    env_options: str | None = env_options_option()
    out: Path | None = option(None, "also draw it, as a PNG, SVG or PDF", metavar="FILE")


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port protocol", ProtocolOptions.__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run folder")
    parser.add_argument(
        "--json", action=argparse.BooleanOptionalAction, help="print JSON, with every count"
    )
    given, options = parser.read_with(ProtocolOptions, arguments)
    if options.out:
        figure_format(options.out)
    loading = options.for_loading
    seed, run = loading.pop("seed"), open_run(given["folder"], **loading)
    protocol = _read(playing_with(run, None, options.env_options), seed, options)
    print(_as_json(protocol) if given.get("json") else _as_text(protocol))
    if options.out:
        _draw(protocol, options.out)
    return 0


def _read(run: StoredRun, seed: int | None, options: ProtocolOptions) -> Protocol:
    config: Any = run.config
    actor: Any = getattr(getattr(run.learner, "algorithm", None), "actor", None)
    if voice_of(actor) is None:
        if hasattr(policy := run.policy(seed), "protocol"):
            return policy.protocol(options.episodes, options.agent)
        raise InputError(
            "This run's agents send no messages. Name a run of dial, or of commnet, ic3net or "
            "tarmac without --silent."
        )
    if config.spec.on_host:
        raise InputError(
            f"protocol plays whole episodes inside JAX, and {config.env} runs outside it. "
            "Compare with a run of --silent to see what its messages are worth."
        )
    has_memory, has_gates = bool(getattr(config, "gru_layers", 0)), isinstance(actor, GatedTeam)
    game, params = config.task.eval_env, run.params(seed)
    team = Speakers(game, actor, params, config.greedy, has_memory, has_gates)
    return read_vectors(team, options.episodes, options.agent)


def _as_json(protocol: Protocol) -> str:
    tables = [table._asdict() for table in protocol.tables]
    content = protocol._asdict() | {"tables": tables, "logit_edges": LOGIT_EDGES}
    return json.dumps(content, default=np.ndarray.tolist)


def _as_text(protocol: Protocol) -> str:
    lines = [
        f"Return in {protocol.episodes:,} episodes: {protocol.eval_return:.3f}, "
        f"and {protocol.muted_return:.3f} with the channel muted.",
        _similarity(protocol),
    ]
    if protocol.gates_open is not None:
        lines.append(f"Its gate is open on {protocol.gates_open:.1%} of its steps.")
    if protocol.is_clustered and protocol.tables:
        lines.append("Messages are real vectors. A letter names a group of like ones on one step.")
    for table in protocol.tables:
        lines += ["", f"What agent {protocol.agent} sends most often, by step:", *_rows(table)]
    for topic in protocol.left_out:
        lines += ["", f"No table for {printable(topic)}: it has more than {MOST_ROWS} values."]
    if protocol.logit_counts is not None and protocol.logit_counts.any():
        shares = protocol.logit_counts / protocol.logit_counts.sum()
        first, last = np.flatnonzero(shares)[[0, -1]]
        lines += ["", "Logits of all agents' messages, to the nearest even number within ±20:"]
        for edge, share in list(zip(LOGIT_EDGES, shares, strict=False))[first : last + 1]:
            bar = "#" * round(_BAR_CHARACTERS * share / shares.max())
            lines.append(f"{edge + 1:>4} {share:>6.1%} {bar}".rstrip())
    return "\n".join(lines)


def _similarity(protocol: Protocol) -> str:
    start, count = f"Topographic similarity of agent {protocol.agent}'s messages", protocol.meanings
    if protocol.topographic_similarity is None:
        return f"{start}: none, as all its meanings, or all its messages, are equally far apart."
    return f"{start}: {protocol.topographic_similarity:.3f}, over {count:,} meanings."


def _rows(table: Table) -> list[str]:
    rows = [(printable(table.topic), *map(str, table.steps))]
    for value, by_step in zip(table.values, table.counts, strict=True):
        rows.append((value, *(_commonest(table, counts) for counts in by_step)))
    rows.append(("mutual information", *(f"{bits:.2f}" for bits in table.information)))
    for place, by_step in enumerate(table.symbol_information, 1):
        rows.append((f"  of symbol {place} alone", *(f"{bits:.2f}" for bits in by_step)))
    lines = align(rows, n_texts=1)
    if table.total_information is not None:
        lines.append(f"All steps together carry {table.total_information:.2f} bits of it.")
    return lines


def _commonest(table: Table, counts: np.ndarray) -> str:
    """Of one cell's `counts`, [M]."""
    if not counts.any():
        return "-"
    return f"{table.messages[counts.argmax()]} {counts.max() / counts.sum():>4.0%}"


def _draw(protocol: Protocol, path: Path) -> None:
    from matplotlib.patches import Patch

    tables, has_logits = protocol.tables, protocol.logit_counts is not None
    if not (tables or has_logits):
        raise InputError("This run has no table or histogram to draw. Give its game `topics`.")
    labels = [max(map(len, table.values)) * _LETTER_INCHES for table in tables]
    longest = max((len(name) for table in tables for name in table.messages), default=0)
    cell = _CELL_INCHES[0] + _LETTER_INCHES * longest
    widths = [max(2.0, cell * len(table.steps)) for table in tables] + [3.0] * has_logits
    rows = max([_FEWEST_ROWS] + [len(table.values) for table in tables])
    colours = _colour_messages(tables[0]) if tables else {}
    key_columns = -(-len(colours) // rows)
    width = sum(widths + labels) + 0.6 * len(widths) + (cell + 0.4) * key_columns
    size = min(width, _MOST_INCHES), _CELL_INCHES[1] * rows + 1
    with figure_at(path, size, [table.topic for table in tables]) as figure:
        panels = np.ravel(figure.subplots(1, len(widths), width_ratios=widths))
        for axes, table in zip(panels, tables, strict=False):
            _draw_table(axes, table, colours, protocol.agent)
        if protocol.logit_counts is not None:
            draw_histogram(panels[-1], protocol.logit_counts, LOGIT_EDGES, color="grey")
            panels[-1].set(title="Activations", xlabel="message logit")
        if tables:
            figure.legend(
                handles=[Patch(color=tuple(rgb), label=name) for name, rgb in colours.items()],
                title="group, on\neach step" if protocol.is_clustered else "message",
                loc="outside right upper",
                ncols=key_columns,
                frameon=False,
                fontsize="small",
            )


def _colour_messages(table: Table) -> dict[str, np.ndarray]:
    """Pale enough to write on. Every table has the same messages, of which the rarest share one."""
    from matplotlib import colormaps

    common = np.sort(np.argsort(-table.counts.sum(axis=(0, 1)), kind="stable")[:_MOST_COLOURS])
    names = [table.messages[index] for index in common]
    few = np.delete(colormaps["tab10"](range(10)), 7, axis=0)  # its grey is for the rest
    hues = few if len(names) <= len(few) else colormaps["turbo"](np.linspace(0.05, 1, len(names)))
    rest = {_REST: np.full(3, 0.85)} if len(names) < len(table.messages) else {}
    return dict(zip(names, 0.4 + 0.6 * hues[:, :3], strict=False)) | rest


def _draw_table(axes: Any, table: Table, colours: dict[str, np.ndarray], agent: int) -> None:
    """A cell is divided among its messages by their shares. The commonest leads, and is named."""
    palette = np.stack([colours[name if name in colours else _REST] for name in table.messages])
    image = np.ones((*table.counts.shape[:2], _STRIPES, 3))
    for row, column in np.argwhere(table.counts.any(axis=-1)):
        order = np.argsort(-table.counts[row, column], kind="stable")
        counts = table.counts[row, column, order]
        middles = (np.arange(_STRIPES) + 0.5) / _STRIPES * counts.sum()
        image[row, column] = palette[order[np.searchsorted(counts.cumsum(), middles)]]
        text = f"{table.messages[order[0]]}: {counts[0] / counts.sum():.0%}"
        axes.text(column - 0.45, row, text, va="center", fontsize="x-small")
    n_rows, n_steps = image.shape[:2]
    edges = -0.5, n_steps - 0.5, n_rows - 0.5, -0.5
    axes.imshow(image.reshape(n_rows, -1, 3), aspect="auto", extent=edges, interpolation="nearest")
    axes.hlines(np.arange(1, n_rows) - 0.5, *edges[:2], color="white")
    axes.vlines(np.arange(1, n_steps) - 0.5, *edges[2:], color="white", linewidth=3)
    axes.set_xticks(range(n_steps), map(str, table.steps))
    axes.set_yticks(range(n_rows), table.values)
    axes.set(title=f"What agent {agent} sends", xlabel="step", ylabel=printable(table.topic))
