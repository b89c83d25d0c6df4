"""The files that `report` writes, and what `plot` shares with it."""

import csv
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import scipy.stats
from PIL import Image

from jaxmarl_port.cli import main
from jaxmarl_port.report.aggregates import aggregate
from jaxmarl_port.report.curves import read_curves
from tests.report.runs import needs_latex, texts_of, typeset, write_run, write_study

GAMES = ["mpe/simple_spread", "smax/3m"]
LABELS = ["=1+1;@x", r"_<img src=x> $\input{a}$ & 5% #λé~^ 日"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("runs"), 2, GAMES, n_seeds=5, n_points=4)
    for number, label in enumerate(LABELS):
        (folder / f"method{number}").rename(folder / label)
    return folder


@pytest.fixture(scope="module")
def report(runs, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    assert main(["report", str(runs), "--out", str(out), "--title", "<script>"]) == 0
    return out


def test_the_table_and_the_aggregates_agree_and_hold_no_formula(report):
    with (report / "table.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["statistic"] == "normalized_iqm"]
    assert [row["label"] for row in rows] == ["'=1+1;'@x", LABELS[1]]
    aggregates = json.loads((report / "aggregate.json").read_text())
    assert list(aggregates) == LABELS
    for row, own in zip(rows, aggregates.values(), strict=True):
        assert (own["tasks"], np.shape(own["scores"])) == (GAMES, (5, 2))
        assert own["iqm"][0] == pytest.approx(scipy.stats.trim_mean(own["scores"], 0.25, None))
        shown = [float(row[name]) for name in ("value", "low", "high")]
        assert shown == pytest.approx(own["widened"]["iqm"])
        scores = list(np.transpose(own["scores"]))
        assert own["iqm"] == list(aggregate(scores)["iqm"].plain)
        assert shown[2] - shown[1] > 1.1 * (own["iqm"][2] - own["iqm"][1])


def test_the_page_holds_its_figures_and_labels_stay_text(report):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((report / "report.html").read_text())
    assert {"<script>", *LABELS} <= set(texts)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    sources = [own["src"][:18] for _, own in tags if "src" in own]
    assert sources == ["data:image/svg+xml"] * 5


def test_figures_are_vectors_as_wide_as_a_column_or_a_page(report):
    widths = {}
    for path in report.rglob("*.pdf"):
        content = path.read_bytes()
        assert b"/Image " not in content
        assert b"/Type3" not in content  # which publishers refuse
        points = re.search(rb"/MediaBox \[ 0 0 (\S+)", content)[1]
        widths[path.relative_to(report).with_suffix("").as_posix()] = float(points) / 72
    narrow = ["aggregate", "efficiency", "improvement", "profiles", *(f"games/{x}" for x in GAMES)]
    assert widths == {"curves": 6.75} | dict.fromkeys(narrow, 3.25)
    assert {"MPE simple spread", "SMAX 3m", *LABELS} <= texts_of(report / "curves.svg")
    for name, inches in widths.items():
        with Image.open(report / f"{name}.png") as image:
            assert image.width == 300 * inches


@needs_latex
def test_the_latex_compiles_with_no_package(report, tmp_path):
    typeset(report / "table.tex", tmp_path)
    assert r"\$\textbackslash{}input\{a\}\$ \& 5\%" in (report / "table.tex").read_text()


def test_a_folder_without_runs_is_refused(tmp_path, capsys):
    for folder, message in ((tmp_path, "no finished run"), (tmp_path / "x", "There is no folder")):
        assert main(["report", str(folder), "--out", str(tmp_path / "out")]) == 2
        assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_plot_has_a_panel_for_each_game_and_takes_labels_a_title_and_a_setting(runs, tmp_path):
    sweep = write_run(tmp_path / "sweep", [[0, 1], [0, 2]], sweep=[{"lr": 0.1}, {"lr": 0.2}])
    folders, out = [str(sweep), str(runs / LABELS[0] / GAMES[1])], tmp_path / "plot.svg"
    flags = ["--labels", "A", "B", "--title", "T", "--setting", "lr=0.2", "--out", str(out)]
    assert main(["plot", *folders, *flags]) == 0
    assert {"A: lr=0.2", "B", "T", *GAMES} <= texts_of(out)
    assert "A: lr=0.1" not in texts_of(out)
    assert list(read_curves(sweep, "eval_return", "env_steps", "mean")["lr=0.2"].x) == [0, 100]
