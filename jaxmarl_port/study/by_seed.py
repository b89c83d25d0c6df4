"""Scores after training, seed by seed, as a figure's table and as one of its panels."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_port.report.statistics import mean_interval, welch_margin
from jaxmarl_port.report.table import align

_LABEL_CHARACTERS = 22


class BySeed(NamedTuple):
    """The last two groups are compared, so they share no seed."""

    title: str
    metric: str
    groups: Mapping[str, Mapping[int, float]]  # by label, and then by seed
    colours: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        """A single seed gives no interval."""
        samples = [np.array(list(group.values())) for group in self.groups.values()]
        groups = {
            label: {
                "seeds": list(group),
                self.metric: values.tolist(),
                "mean": float(values.mean()),
                "interval": list(map(float, mean_interval(values))) if len(values) > 1 else None,
            }
            for (label, group), values in zip(self.groups.items(), samples, strict=True)
        }
        *_, baseline, method = samples
        lead = float(method.mean() - baseline.mean())
        margin = 2 * float(welch_margin([baseline, method]))  # which is of the mean of the two
        interval = [lead - margin, lead + margin] if min(len(baseline), len(method)) > 1 else None
        return {"groups": groups, "difference": {"mean": lead, "interval": interval}}

    def format(self) -> str:
        def cells(estimate: dict[str, Any]) -> tuple[str, str]:
            ends = (f"{end:.3f}" for end in estimate["interval"] or ())
            return f"{estimate['mean']:.3f}", " to ".join(ends) or "-"

        result = self.as_json()
        rows: list[tuple[str, ...]] = [(self.metric, "seeds", "mean", "95% interval")]
        rows += [(k, str(len(x["seeds"])), *cells(x)) for k, x in result["groups"].items()]
        rows.append(("The last minus the one before", "", *cells(result["difference"])))
        return "\n".join([self.title, *align(rows, n_texts=1)])

    def draw(self, axes: Any) -> None:
        groups = self.as_json()["groups"]
        for place, (group, colour) in enumerate(zip(groups.values(), self.colours, strict=True)):
            values, mean = group[self.metric], group["mean"]
            across = place + np.linspace(-0.3, -0.05, len(values))
            seeds = axes.scatter(across, values, s=18, color=colour)
            margin = group["interval"] and group["interval"][1] - mean
            bar = axes.errorbar(place + 0.15, mean, margin, fmt="D", color="black", capsize=4)
        axes.axhline(0, color="0.35", lw=0.8)  # or a cut axis would magnify the difference
        axes.legend([seeds, bar], ["a seed", "mean and 95% interval"], fontsize="small")
        labels = [textwrap.fill(label, _LABEL_CHARACTERS) for label in groups]
        axes.set_xticks(range(len(groups)), labels)
        axes.set(xlim=(-0.6, len(groups) - 0.4), ylabel=self.metric)
        axes.set_title(self.title, fontsize="medium")
        axes.grid(axis="y", alpha=0.3)
