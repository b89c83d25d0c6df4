import re
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.stats

from jaxmarl_envs import InputError
from jaxmarl_port.cli import main
from jaxmarl_port.options.sweep import Sweep
from jaxmarl_port.report.curves import read_curves
from jaxmarl_port.report.statistics import (
    bootstrap_error,
    interquartile_mean,
    mean,
    student_interval,
)
from jaxmarl_port.report.table import format_table
from jaxmarl_port.storage.metrics import ClockFile, read_clock

METRICS = "seed,update,env_steps,eval_return\n0,1,10,1\n1,1,10,3\n0,2,20,5\n"
REACH_OF_TWO = scipy.stats.t.ppf(0.975, 1)  # of seeds that are 2 apart


def write_run(folder, text=METRICS):
    folder.mkdir()
    (folder / "metrics.csv").write_text(text, newline="")
    return folder


@pytest.mark.parametrize("count", range(1, 14))
def test_the_interquartile_mean_is_scipys_trimmed_mean(count):
    values = np.random.default_rng(count).normal(size=(3, count))
    np.testing.assert_allclose(interquartile_mean(values), scipy.stats.trim_mean(values, 0.25, 1))


@pytest.mark.parametrize("count", [30, 600])
@pytest.mark.parametrize(("statistic", "cut"), [(mean, 0), (interquartile_mean, 0.25)])
def test_the_bootstrap_spread_is_scipys(statistic, cut, count):
    def theirs(values, axis):
        return scipy.stats.trim_mean(values, cut, axis)

    values = np.random.default_rng(0).exponential(size=count)
    expected = scipy.stats.bootstrap([values], theirs, method="percentile", random_state=0)
    assert bootstrap_error(values, statistic) == pytest.approx(expected.standard_error, rel=0.05)


def test_a_long_curve_keeps_its_spikes_in_little_memory(tmp_path):
    returns = np.zeros(30_000, int)
    returns[[12_345, 23_456]] = 7, -5
    rows = (f"{seed},{n},{n},{x + 2 * seed}\n" for n, x in enumerate(returns) for seed in (0, 1))
    folder = write_run(tmp_path / "run", METRICS.splitlines(keepends=True)[0] + "".join(rows))
    tracemalloc.start()
    curve = read_curves(folder, "eval_return", "env_steps", "mean")[""]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # resamples at every point would take 480 MB
    assert {0, 12_345, 23_456, 29_999} <= set(curve.x)
    offsets = np.c_[[1, 1 - REACH_OF_TWO, 1 + REACH_OF_TWO]]
    np.testing.assert_allclose(curve[1:], returns[curve.x.astype(int)] + offsets)


def interval_of(name, values):
    summary = {
        "seeds": list(range(len(values))),
        "episodes": 10,
        "return_convention": "",
        "final": {name: values},
        "standard_error": {name: [0.1] * len(values)},
        "failed": [],
    }
    return re.split(r"  +", format_table(summary).splitlines()[1])[2]


def test_only_a_rates_interval_stays_within_0_and_1():
    assert interval_of("win_rate", [0.9]) == "0.674 to 1.000"
    assert interval_of("wp_rule", [0.1, 0.9]) == "0.000 to 1.000"
    assert interval_of("eval_return", [0.9]) == "0.674 to 1.126"
    assert interval_of("kill_rate", [2.0]) == "1.774 to 2.226"
    assert student_interval(np.ones(7), mean).tolist() == [1, 1]


@pytest.mark.parametrize("wins", [0, 10])
def test_winning_every_episode_or_none_leaves_the_doubt_that_scipy_does(wins):
    low, high = scipy.stats.binomtest(wins, 10).proportion_ci(method="exact")
    assert interval_of("win_rate", [wins / 10]) == f"{low:.3f} to {high:.3f}"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("others", ["", "1,1,10,3\n1,2,20,-3e38\n"])
def test_a_seed_that_overflowed_gets_a_plain_line_and_no_warning(tmp_path, caplog, others):
    assert interval_of("eval_return", [1.0, 1e300]) == "-"
    assert interval_of("eval_return", [3e38]) == "3.000e+38 to 3.000e+38"
    text = METRICS.splitlines(keepends=True)[0] + "0,1,10,inf\n0,2,20,-1.7e308\n" + others
    assert main(["plot", str(write_run(tmp_path / "run", text)), "--out", f"{tmp_path}/a.svg"]) == 0
    assert "overflowed in 2 rows" in caplog.text


def test_a_large_sweep_has_short_messages():
    sweep = Sweep.read({"lr": range(1, 65), "noise": range(64)})
    assert str(sweep) == "4,096 settings of lr=1,2,3,4,...,64 noise=0,1,2,3,...,63"
    with pytest.raises(
        InputError, match=r"Name one of: 64 settings of lr=5 noise=0,1,2,3,...,63.$"
    ):
        sweep.find("lr=5")
    with pytest.raises(InputError, match=f"^0 settings .* Name one of: {sweep}.$"):
        sweep.find("lr=0.5")


def test_the_table_gives_students_interval_over_the_seeds_that_were_kept():
    summary = {
        "seeds": [0, 1, 2, 3],
        "episodes": 10,
        "return_convention": "per agent",
        "final": {"eval_return": [1.0, None, 2.0, 4.0]},
        "standard_error": {"eval_return": [0.1, None, 0.1, 0.1]},
        "failed": [{"seed": 1, "update": 7}],
    }
    low, high = scipy.stats.ttest_1samp([1, 2, 4], 0).confidence_interval()
    table = format_table(summary)
    assert f"{low:.3f} to {high:.3f}" in table
    assert "Over 3 seeds" in table
    assert "per agent" in table


@pytest.mark.parametrize(
    "text", [METRICS, "\ufeff" + METRICS.replace("\n", "\r\n") + "\r\n", METRICS + "1,2,2"]
)
def test_a_curve_from_a_clean_a_resaved_or_a_torn_file(tmp_path, text):
    curve = read_curves(write_run(tmp_path / "run", text), "eval_return", "env_steps", "mean")[""]
    np.testing.assert_allclose(
        curve, [[10, 20], [2, 5], [2 - REACH_OF_TWO, 5], [2 + REACH_OF_TWO, 5]]
    )


def test_folder_names_show_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["_first", "été 2", "$a_b$ & $", "<b>100%"]
    for name in names:
        write_run(tmp_path / name)
    assert main(["plot", *names, "--out", "new/curves.SVG", "--statistic", "IQM"]) == 0
    texts = {element.text for element in ElementTree.parse("new/curves.SVG").iter()}
    assert texts >= set(names)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_format_follows_the_name(tmp_path, name, start):
    assert main(["plot", str(write_run(tmp_path / "run")), "--out", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_curve_against_time_needs_the_clock_and_keeps_the_points_that_it_has(tmp_path, capsys):
    folder = write_run(tmp_path / "run")
    assert main(["plot", str(folder), "--x", "train_s", "--out", str(tmp_path / "a.png")]) == 2
    assert "has no times" in capsys.readouterr().err

    (folder / "clock.csv").write_text("update,train_s\n2,9.5\n3,12.0\n")
    ClockFile(folder / "clock.csv", last_update=1).append(2, 7.25)  # a resume from update 1
    curve = read_curves(folder, "eval_return", "train_s", "mean")[""]
    assert (curve.x.tolist(), curve.centre.tolist()) == ([7.25], [5])
    assert list(read_clock(folder / "clock.csv")) == [2]
