"""`jaxmarl-port protocol DIR`."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.api.options import PolicyOptions
from jaxmarl_port.api.runs import load_policy
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.files.figures import figure_at, figure_format, printable
from jaxmarl_port.learners.dial.protocol import LOGIT_EDGES, MOST_ROWS, Protocol, Table
from jaxmarl_port.options.option import option
from jaxmarl_port.report.drawing import draw_histogram
from jaxmarl_port.report.table import align

_BAR_CHARACTERS = 50
_PANEL_INCHES = (4.8, 3.8)


@dataclass(frozen=True, kw_only=True)
class ProtocolOptions(PolicyOptions):
    """Shows what a team of DIAL or RIAL says, and what that is worth."""

    agent: int = option(1, "whose messages the tables show, from 1", minimum=1)
    episodes: int = option(4096, "to count over", minimum=1, maximum=10**6)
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
    policy = load_policy(given["folder"], **options.for_loading)
    if not hasattr(policy, "protocol"):
        raise InputError("Only DIAL and RIAL send bits that can be read. Name a run of train dial.")
    protocol = policy.protocol(options.episodes, options.agent)
    print(_as_json(protocol) if given.get("json") else _as_text(protocol))
    if options.out:
        _draw(protocol, options.out)
    return 0


def _as_json(protocol: Protocol) -> str:
    tables = [table._asdict() for table in protocol.tables]
    content = protocol._asdict() | {"tables": tables, "logit_edges": LOGIT_EDGES}
    return json.dumps(content, default=np.ndarray.tolist)


def _as_text(protocol: Protocol) -> str:
    lines = [
        f"Return in {protocol.episodes:,} episodes: {protocol.eval_return:.3f}, "
        f"and {protocol.muted_return:.3f} with the channel muted."
    ]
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


def _rows(table: Table) -> list[str]:
    rows = [(printable(table.topic), *map(str, table.steps))]
    for value, by_step in zip(table.values, table.counts, strict=True):
        rows.append((value, *(_commonest(table, counts, " ") for counts in by_step)))
    rows.append(("mutual information", *(f"{bits:.2f}" for bits in table.information)))
    lines = align(rows, n_texts=1)
    if table.total_information is not None:
        lines.append(f"All steps together carry {table.total_information:.2f} bits of it.")
    return lines


def _commonest(table: Table, counts: np.ndarray, gap: str) -> str:
    """Of one cell's `counts`, [M]."""
    if not counts.any():
        return "-"
    return f"{table.messages[counts.argmax()]}{gap}{counts.max() / counts.sum():>4.0%}"


def _draw(protocol: Protocol, path: Path) -> None:
    count = len(protocol.tables) + (protocol.logit_counts is not None)
    if not count:
        raise InputError("This run has no table or histogram to draw. Give its game `topics`.")
    size = (_PANEL_INCHES[0] * count, _PANEL_INCHES[1])
    with figure_at(path, size, [table.topic for table in protocol.tables]) as figure:
        panels = np.ravel(figure.subplots(1, count))
        for axes, table in zip(panels, protocol.tables, strict=False):
            _draw_table(axes, table, protocol.agent)
        if protocol.logit_counts is not None:
            draw_histogram(panels[-1], protocol.logit_counts, LOGIT_EDGES)
            panels[-1].set(title="Activations", xlabel="message logit")


def _draw_table(axes: Any, table: Table, agent: int) -> None:
    """Each cell's shade is its mean message."""
    totals = table.counts.sum(axis=-1)
    means = table.counts @ np.arange(len(table.messages)) / np.where(totals, totals, np.nan)
    axes.imshow(
        means, cmap="coolwarm", alpha=0.6, aspect="auto", vmin=0, vmax=len(table.messages) - 1
    )
    for row, column in np.argwhere(totals):
        text = _commonest(table, table.counts[row, column], "\n" if len(table.steps) > 5 else " ")
        axes.text(column, row, text, ha="center", va="center", fontsize="x-small")
    axes.set_xticks(range(len(table.steps)), map(str, table.steps))
    axes.set_yticks(range(len(table.values)), table.values)
    axes.set(title=f"What agent {agent} sends", xlabel="step", ylabel=printable(table.topic))
