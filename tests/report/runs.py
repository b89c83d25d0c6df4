"""Run folders with made-up numbers, in the form that training writes, and their reports."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from jaxmarl_port.report.checks import compare
from jaxmarl_port.report.results import read_cells
from tests.processes import run

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def write_run(folder, curves, final=None, *, best=None, every=100, summary=(), lost=(), **options):
    """`curves`, [trials, evaluations], start at step 0. `final` and `best` are [trials].

    The trials whose indices are `lost` turn NaN just after update 1.
    """
    curves = np.asarray(curves, float)
    sweep = options.get("sweep")
    settings = [" ".join(f"{k}={v}" for k, v in each.items()) for each in sweep or [{}]]
    config = {"format": 2 if sweep else 1, "method": "mappo", "env": "mpe/simple_spread", "seed": 0}
    config |= {"seeds": len(curves) // len(settings)} | options
    seeds = [config["seed"] + number for number in range(config["seeds"])]
    trials = [(seed, setting) for setting in settings for seed in seeds]
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))

    heading = "seed,update,env_steps,eval_return,win_rate" + ",setting" * bool(sweep)
    for name, updates in (("initial", [0]), ("metrics", range(1, curves.shape[1]))):
        lines = [
            f"{seed},{n},{n * every},{curve[n]},{rate(curve[n])}" + f",{setting}" * bool(sweep)
            for n in updates
            for index, ((seed, setting), curve) in enumerate(zip(trials, curves, strict=True))
            if index not in lost or n <= 1
        ]
        (folder / f"{name}.csv").write_text("\n".join([heading, *lines, ""]))

    def scores(returns, lost=()):
        by_name = {"eval_return": returns, "win_rate": map(rate, returns)}
        final = {k: [None if i in lost else x for i, x in enumerate(v)] for k, v in by_name.items()}
        return {"final": final, "standard_error": {name: [0.1] * len(trials) for name in final}}

    updates = curves.shape[1] - 1 if len(lost) < len(trials) else 1
    failed = [{"seed": trials[i][0], "update": 1} for i in lost]
    for each, index in zip(failed, lost, strict=True):
        each |= {"setting": trials[index][1]} if sweep else {}
    content = {"seeds": seeds, "updates": updates, "env_steps": updates * every, "episodes": 32}
    content |= {"return_convention": None, "failed": failed}
    content |= {"settings": settings} if sweep else {}
    content |= scores(curves[:, -1] if final is None else final, lost)
    content |= {} if best is None else {"best": scores(best)}
    (folder / "summary.json").write_text(json.dumps(content | dict(summary)))
    return folder


def edit_summary(folder, change):
    summary = json.loads((folder / "summary.json").read_text())
    change(summary)
    (folder / "summary.json").write_text(json.dumps(summary))
    return summary


def compared(folder, metric="eval_return", checkpoint=None, better=None):
    notes = []
    comparison = compare(read_cells([folder], notes), metric, checkpoint, notes, better)
    return comparison, "\n".join(notes)


def lines_of(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def texts_of(svg):
    return set(lines_of(svg))


def typeset(table, folder):
    """Returns what pdflatex prints for an article with no package."""
    shutil.copy(table, folder)
    paper = r"\documentclass{article}\begin{document}\noindent\input{table}\end{document}"
    (folder / "paper.tex").write_text(paper)
    result = run("pdflatex", "-halt-on-error", "-no-shell-escape", "paper", cwd=folder, input="")
    assert result.returncode == 0, result.stdout
    return result.stdout


def rate(value):
    return float(0.5 + 0.5 * np.tanh(value / 10))


def write_study(folder, n_methods, games, n_seeds, n_points):
    """Later methods learn more, and each game has a scale of its own."""
    rng, progress = np.random.default_rng(0), 1 - np.exp(-np.linspace(0, 4, n_points))
    for number, game in enumerate(games):
        for method in range(n_methods):
            heights = rng.normal(1 + method / n_methods, 0.3, (n_seeds, 1))
            curves = (heights * progress + rng.normal(0, 0.05, (n_seeds, n_points))) * 3 ** (
                number % 4
            ) - 4
            path = folder / f"method{method}" / game
            write_run(path, curves, best=curves.max(axis=1) - 0.01, env=game)
    return folder
