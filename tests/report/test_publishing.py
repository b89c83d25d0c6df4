"""A report touches only what an earlier one wrote, and all at once."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jaxmarl_port import InputError
from jaxmarl_port.cli import main
from jaxmarl_port.report.publishing import RECORD, publish
from tests.report.runs import write_run, write_study


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def drafts(tmp_path_factory):
    """A report of two methods on two games, and one of a single run."""
    folder = tmp_path_factory.mktemp("drafts")
    write_study(folder / "many", 2, ["mpe/simple_spread", "smax/3m"], n_seeds=2, n_points=3)
    write_run(folder / "one", [[0, 1], [0, 2]])
    for name in ("many", "one"):
        assert main(["report", str(folder / name), "--out", str(folder / f"of-{name}")]) == 0
        (folder / f"of-{name}" / RECORD).unlink()
    return folder / "of-many", folder / "of-one"


def test_the_users_files_stay_and_a_table_of_theirs_is_not_replaced(tmp_path, capsys):
    run, out = write_run(tmp_path / "run", [[0, 1]]), tmp_path / "paper"
    out.mkdir()
    for name in ("improvement.pdf", "table.tex"):
        (out / name).write_text("mine")
    assert main(["report", str(run), "--out", str(out)]) == 2
    assert "would replace table.tex" in capsys.readouterr().err
    assert sorted(path.name for path in out.iterdir()) == ["improvement.pdf", "table.tex"]
    (out / "table.tex").rename(out / "mine.tex")
    assert main(["report", str(run), "--out", str(out)]) == 0
    assert (out / "improvement.pdf").read_text() == (out / "mine.tex").read_text() == "mine"


def test_an_earlier_reports_files_go_unless_the_user_has_changed_them(drafts, tmp_path):
    publish(drafts[0], tmp_path)
    (tmp_path / "improvement.svg").write_text("retouched")
    publish(drafts[1], tmp_path)
    assert files_in(tmp_path) == files_in(drafts[1]) | {"improvement.svg": b"retouched"}
    assert not (tmp_path / "games").exists()
    (tmp_path / "table.tex").write_text("retouched")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=r"table\.tex"):
        publish(drafts[1], tmp_path)
    assert files_in(tmp_path) == before


def test_a_report_with_no_record_is_set_aside_and_the_users_files_are_not(drafts, tmp_path):
    out = shutil.copytree(drafts[0], tmp_path / "out")
    with (out / "table.tex").open("a") as table:
        table.write("% retouched")
    earlier = {f"earlier-report-1/{name}": content for name, content in files_in(out).items()}
    (out / "games/mine.pdf").write_text("mine")
    for _ in range(2):
        publish(drafts[1], out)
        assert files_in(out) == files_in(drafts[1]) | earlier | {"games/mine.pdf": b"mine"}


@pytest.mark.parametrize("move", [1, 12, 20, 25, 30, 38])
@pytest.mark.parametrize("fault", ["ctrl-c", "error", "kill"])
def test_a_stop_leaves_no_mix(drafts, tmp_path, monkeypatch, move, fault):
    out, after_a_kill, moves = tmp_path / "out", tmp_path / "killed", []
    publish(drafts[0], out)

    def replace(source, target, replace=Path.replace):
        moves.append(source)
        if len(moves) == move and fault == "error":
            raise OSError
        if len(moves) == move and fault == "kill":
            shutil.copytree(out, after_a_kill, ignore=shutil.ignore_patterns("*.lease"))
        elif len(moves) == move:
            signal.raise_signal(signal.SIGINT)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    if fault == "kill":
        publish(drafts[1], out)
        left = {k: x for k, x in files_in(after_a_kill).items() if not k.startswith(".")}
        assert any(left.items() <= files_in(draft).items() for draft in drafts)
        out = after_a_kill
    else:
        with pytest.raises(OSError if fault == "error" else KeyboardInterrupt):
            publish(drafts[1], out)
        assert files_in(out) in map(files_in, drafts)
    publish(drafts[1], out)
    assert files_in(out) == files_in(drafts[1])


def test_jobs_may_write_one_report_at_once(drafts, tmp_path):
    with ThreadPoolExecutor(4) as jobs:
        list(jobs.map(publish, drafts * 4, [tmp_path / "out"] * 8))
    assert files_in(tmp_path / "out") in map(files_in, drafts)


def test_a_record_cannot_name_a_file_outside_its_folder(drafts, tmp_path):
    out = tmp_path / "out"
    publish(drafts[1], out)
    record, outside = json.loads((out / RECORD).read_text()), tmp_path / "table.csv"
    shutil.copy(out / "table.csv", outside)
    record |= dict.fromkeys(["../table.csv", str(outside)], record["table.csv"])
    (out / RECORD).write_text(json.dumps(record))
    publish(drafts[1], out)
    assert outside.exists()
