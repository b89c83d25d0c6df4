"""Names, order, colours and the reference, which a paper sets."""

import csv
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.stats

from jaxmarl_port.cli import main
from jaxmarl_port.report.checks import compare
from jaxmarl_port.report.layout import read_layout
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.report.paper_figures import choose_styles
from jaxmarl_port.report.results import read_cells
from jaxmarl_port.report.words import game_words, method_words
from jaxmarl_port.storage.listing import Listed, write_listing
from tests.report.runs import lines_of, needs_latex, typeset, write_run

METHODS = ["mappo", "qmix", "my_mixer", "ic3net"]
GAMES = ["mpe/simple_spread", "smax/5m_vs_6m"]
OURS = "Ours, λ=$1 & <b>"
SHOWN = [OURS, "IC3Net", "MAPPO", "QMIX"]
SCORES = np.random.default_rng(0).normal(size=(4, 2, 5))  # [methods, games, seeds]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    listed = [Listed(f"{x}/{game}", x, x, game) for x in METHODS for game in GAMES]
    for entry, ends in zip(listed, SCORES.reshape(8, 5), strict=True):
        write_run(folder / entry.folder, np.linspace(0, ends, 3).T, env=entry.game)
    write_listing(folder, listed)
    return folder


@pytest.fixture(scope="module")
def report(runs, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    flags = ["--labels", f"my_mixer={OURS}", "--labels", f"{GAMES[0]}=Spread"]
    flags += ["--order", OURS, "ic3net", GAMES[1], "--reference", "MAPPO"]
    flags += ["--x-label", "Frames", "--y-label", "Team reward"]
    assert main(["report", str(runs), "--out", str(out), *flags]) == 0
    return out


def laid_out(folders, **asked):
    cells = read_cells(folders, [])
    families, games = {x.label: x.family for x in cells}, {x.game for x in cells}
    layout = read_layout(ReportOptions(**asked), families, games)
    return compare(cells, "eval_return", None, [], layout=layout)


@pytest.mark.parametrize(
    ("label", "family", "words"),
    [
        ("tarmac", "tarmac", "TarMAC"),
        ("ippo lr=0.001 n_envs=8", "ippo", "IPPO, learning rate 0.001, 8 envs"),
        ("my_k=3 layer_norm=true", "my_k=3", "my_k=3, layer norm on"),
        ("mixers:QplexConfig", "mixers:QplexConfig", "Qplex"),
        ("mappo at its best", "mappo at its best", "mappo at its best"),
    ],
)
def test_a_method_is_in_words_and_the_users_own_label_as_typed(label, family, words):
    assert method_words(label, family) == words


def test_a_method_that_an_option_makes_another_has_that_name(tmp_path):
    curves = np.linspace(0, SCORES[0, 0], 3).T
    write_run(tmp_path / "a", curves, method="maddpg", algo="matd3")
    write_run(tmp_path / "b", curves, method="masac", teammates="in_turn")
    write_run(tmp_path / "c", curves, method="masac", teammates="current")
    cells = read_cells([tmp_path], [])
    names = read_layout(ReportOptions(), {}, ()).name_labels(cells)
    assert list(names.values()) == ["MATD3", "HASAC", "MASAC, teammates current"]


@pytest.mark.parametrize(
    ("game", "words"),
    [
        ("mpe/simple_tag", "MPE simple tag"),
        ("mpe/simple_tag (n_agents=6)", "MPE simple tag, 6 agents"),
        ("my_crowd", "my_crowd"),
    ],
)
def test_so_is_a_game(game, words):
    assert game_words(game, "mpe/simple_tag") == words


def test_the_figures_have_the_names_in_their_order(report):
    curves = lines_of(report / "curves.svg")
    assert curves[-4:] == lines_of(report / "profiles.svg")[-4:] == SHOWN
    words = [text for text in curves[:-4] if re.search("[a-z]", text)]
    assert words == ["Frames", "Team reward", "SMAX 5m vs 6m", "Frames", "Spread"]
    improvement = lines_of(report / "improvement.svg")
    assert improvement[-3:] == [OURS, "IC3Net", "QMIX"]
    assert "Probability of improvement over MAPPO" in " ".join(improvement)


def colours_in(svg, pattern):
    styles = (path.get("style", "") for path in ElementTree.parse(svg).iterfind(".//{*}path"))
    return [found[1] for style in styles if (found := re.search(pattern, style))]


def test_a_method_has_one_colour_in_every_figure(report):
    line, bar = r"stroke: (#\w+); stroke-width: 1.1", r"fill: (#\w+); opacity: 0.7"
    key = colours_in(report / "curves.svg", line)[-4:]
    assert len(set(key)) == 4
    assert colours_in(report / "curves.svg", line) == key * 3
    for name in ("profiles", "efficiency"):
        assert colours_in(report / f"{name}.svg", line) == key * 2
    assert colours_in(report / "aggregate.svg", bar) == key * 3
    assert colours_in(report / "improvement.svg", bar) == [key[0], key[1], key[3]]


def test_it_keeps_that_in_another_order_and_among_fewer(runs):
    styles = choose_styles(laid_out([runs]))
    assert choose_styles(laid_out([runs], order=METHODS[::-1])) == styles
    assert choose_styles(laid_out([runs / "ic3net"])) == {"ic3net": styles["ic3net"]}


def test_a_methods_settings_share_its_colour_and_its_new_name(tmp_path):
    write_run(tmp_path / "a", [[0, 1], [0, 2]], sweep=[{"lr": 0.1}, {"lr": 0.2}])
    write_run(tmp_path / "b", [[0, 3]], method="vdn")
    comparison = laid_out([tmp_path], labels=["mappo=A", "mappo lr=0.2=B=2"])
    assert list(comparison.names.values()) == ["A, learning rate 0.1", "B=2", "VDN"]
    assert list(choose_styles(comparison).values()) == [0, 10, 1]


def test_methods_are_rows_and_each_is_compared_with_the_reference(report):
    page = (report / "report.html").read_text()
    table = ElementTree.fromstring(re.search("<table>.*?</table>", page, re.DOTALL)[0])
    heading, *rows = ([cell.text for cell in row] for row in table.iter("tr"))
    assert (heading[:3], heading[-1]) == (["Method", "SMAX 5m vs 6m", "Spread"], "Beats MAPPO")
    assert [row[0] for row in rows] == SHOWN
    latex = (report / "table.tex").read_text()
    assert re.findall(r"(?m)^([A-Z]\w+).* & \$", latex)[:4] == ["Ours", *SHOWN[1:]]

    lines = csv.DictReader((report / "table.csv").read_text("utf-8-sig").splitlines())
    chances = {x["label"]: float(x["value"]) for x in lines if x["reference"] == "mappo"}
    wins = scipy.stats.mannwhitneyu(SCORES[1:], SCORES[:1], axis=-1).statistic.mean(axis=1) / 25
    assert chances == pytest.approx(dict(zip(METHODS[1:], wins, strict=True)))
    aggregates = json.loads((report / "aggregate.json").read_text())
    assert aggregates["my_mixer"]["name"] == OURS


@needs_latex
def test_the_table_fits_an_article(report, tmp_path):
    assert "Overfull" not in typeset(report / "table.tex", tmp_path)


def test_a_reference_is_drawn_however_poor_and_compared_with_all(tmp_path):
    sweep = [{"lr": n} for n in range(14)]
    write_run(tmp_path / "a", np.c_[np.zeros(14), range(14)], sweep=sweep)
    comparison = laid_out([tmp_path], reference="mappo lr=0")
    assert "mappo lr=0" in comparison.drawn
    assert all(comparison.improvements[x, "mappo lr=0"].point == 1 for x in comparison.labels[1:])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--reference", "qmx"], "Did you mean qmix"),
        (["--reference", ""], "Choose from: mappo, qmix"),
        (["--order", "qmix", "QMIX"], "names qmix twice"),
        (["--labels", "Ours"], "pairs such as mappo=Ours"),
        (["--labels", "qmx=Ours"], "Did you mean qmix"),
        (["--labels", "qmix= "], "not empty"),
        (["--labels", "qmix=A", "qmix=B"], "one name"),
        (["--labels", "qmix=A", "mappo=A"], "would call mappo, qmix alike"),
    ],
)
def test_a_bad_name_is_refused(runs, tmp_path, capsys, flags, message):
    assert main(["report", str(runs), "--out", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
