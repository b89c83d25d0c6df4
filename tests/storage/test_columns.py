"""metrics.csv and clock.csv as spreadsheets save them."""

import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_port.storage.metrics import ClockFile, MetricsFile, read_clock, read_metrics

HEADER = "seed,update,env_steps,eval_return"
TEXT = f"{HEADER},loss,wp\n0,100,3200,-0.25,,\n1,100,3200,1.125,1.5e-05,1\n"
COLUMNS = {
    "seed": [0, 1],
    "update": [100, 100],
    "env_steps": [3200, 3200],
    "eval_return": [-0.25, 1.125],
    "loss": [np.nan, 1.5e-5],
    "wp": [np.nan, 1],
}


def resaved(text, separator, decimal=".", quote=""):
    return "".join(
        separator.join(quote + cell.replace(".", decimal) + quote for cell in line.split(","))
        + "\n"
        for line in text.splitlines()
    )


def write(folder, text, encoding="utf-8"):
    (folder / "file.csv").write_text(text, encoding, newline="")
    return folder / "file.csv"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8"),
        (TEXT.rstrip(), "utf-8"),
        (resaved(TEXT, ";", ",").replace("\n", "\r\n"), "utf-8-sig"),
        (resaved(TEXT, "\t", ","), "utf-16"),
        (TEXT.replace("\n", "\r"), "utf-16-le"),
        (resaved(TEXT, ",", ",", '"'), "utf-8"),
        (resaved(TEXT, ", ").replace("-0", "\N{MINUS SIGN}0"), "utf-8"),
        ("sep=;\n" + resaved(TEXT, ";") + ";;;;;\n", "utf-8"),
        ("My run\n\n" + TEXT.replace("\n", ",,\n").replace("seed", "Seed"), "utf-8"),
        (TEXT.replace("3200", "3.20E+03"), "utf-8"),
    ],
)
def test_resaved_metrics_read_alike(tmp_path, text, encoding):
    columns = read_metrics(write(tmp_path, text, encoding))
    np.testing.assert_equal({name: x.tolist() for name, x in columns.items()}, COLUMNS)


@pytest.mark.parametrize("separator", ",;")
def test_a_long_sweep_keeps_every_row_and_its_setting(tmp_path, separator):
    settings = [f"lr=0.{n % 3} {'x' * 300}" for n in range(4000)]
    rows = [f"0,{n},{n},0.5,{setting}" for n, setting in enumerate(settings)]
    columns = read_metrics(
        write(tmp_path, resaved("\n".join([f"{HEADER},setting", *rows]), separator))
    )
    assert columns["setting"].tolist() == settings
    assert columns["update"].tolist() == list(range(4000))


def test_a_run_without_rows_has_empty_columns(tmp_path):
    MetricsFile(tmp_path / "metrics.csv", ["setting"])
    assert [len(x) for x in read_metrics(tmp_path / "metrics.csv").values()] == [0] * 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no column seed"),
        (f"0,1,10,1\n{HEADER}\n", "rows above its header"),
        (f"{HEADER},seed\n", "two columns seed"),
        (f"{HEADER}\n0,1,10,0,5\n", "line 2 has 5 cells, not 4"),
        (f"{HEADER}\n0,1,10,1\n\n0,2,20\n", "line 4 has 3 cells"),
        (f"{HEADER}\n0,1,10,85%\n", "'85%' in line 2 is not a number, in the column 'eval_return'"),
        (f"{HEADER}\n0,1,10,1\n,,,1\n", "'' in line 3 is not a number"),
        (f"{HEADER},\n0,1,10,1,7\n", "'7' in line 2 is in a column without a name"),
        (f"{HEADER}\n0,1,3.000,1\n", "'3.000' in line 2 is not a plain whole number"),
        (f'{HEADER}\n0,1,10,"1,234"\n', "decimal comma or a thousands separator"),
        (resaved(HEADER, ";") + "0;1;10;0,5\n0;2;20;1.234\n", "'1.234' in line 3 a point"),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_metrics(write(tmp_path, text))


@pytest.mark.parametrize("torn", ["", "3", "3;"])
def test_a_resume_keeps_the_times_of_a_resaved_clock(tmp_path, torn):
    path = write(tmp_path, f'"update";"train_s"\r\n1;1,250\r\n2;12,345\r\n{torn}', "utf-8-sig")
    ClockFile(path, last_update=3)
    assert path.read_text() == "update,train_s\n1,1.250\n2,12.345\n"


def test_a_clock_that_cannot_be_read_is_refused_and_kept(tmp_path):
    path = write(tmp_path, text := "update,train_s\n1,0:01:15\n")
    with pytest.raises(InputError, match="'0:01:15' in line 2"):
        ClockFile(path, last_update=1)
    assert path.read_text() == text
    assert read_clock(tmp_path / "absent.csv") == {}
