"""From a study's file to its runs. Nothing here trains."""

import sys

import pytest

from jaxmarl_port.cli import main
from jaxmarl_port.study.file import read_study_file
from jaxmarl_port.study.plan import list_runs, plan_runs

GAMES = 'games = ["matrix/climbing", "matrix/penalty"]\n'
STUDY = f"""seeds = 3
steps = 2e5
{GAMES}
[methods.mappo]
[methods.narrow]
method = "mappo"
gru-layers = 1
width = [8, 16]
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def planned(folder, text, encoding="utf-8"):
    (folder / "study.toml").write_text(text, encoding, newline="")
    runs = plan_runs(list_runs(read_study_file(folder / "study.toml"), ()), folder / "out")
    return {run.listed.folder: run.config for run in runs}


def test_a_grid_has_a_run_for_each_value_and_game(tmp_path):
    runs = planned(tmp_path, STUDY)
    labels = ("mappo", "narrow width=8", "narrow width=16")
    assert list(runs) == [f"{x}/matrix/{game}" for game in ("climbing", "penalty") for x in labels]
    config = runs["narrow width=16/matrix/penalty"]
    assert (config.width, config.seeds, config.steps) == (16, 3, 200_000)
    assert (config.env, config.keep) == ("matrix/penalty", "best")


@pytest.mark.parametrize("metric", ["win_rate", "draw_rate", "side_1_return", "exploitability"])
def test_a_study_of_rivals_may_report_their_scores(tmp_path, metric):
    text = f"games = ['poker/kuhn']\n[methods.ippo]\n[report]\nmetric = '{metric}'"
    (tmp_path / "study.toml").write_text(text)
    assert main(["study", "study.toml", "--out", "out", "--dry-run"]) == 0


def test_the_narrowest_table_wins(tmp_path):
    text = """width = 1
        [games."matrix/climbing"]
        [games.harsh]
        env = "matrix/penalty"
        env-options = {k = 500}
        width = 2
        [methods.mappo]
        [methods.vdn]
        width = 3
        [methods.vdn.games.harsh]
        width = 4"""
    runs = planned(tmp_path, text)
    assert [config.width for config in runs.values()] == [1, 3, 2, 4]
    assert runs["vdn/harsh"].task.env.payoffs.min() == -500


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (STUDY.replace("\n", "\r\n"), "utf-8-sig"),
        (STUDY, "utf-16"),
        (STUDY.replace("gru-layers", "GRU_layers").replace("2e5", '"200_000"'), "utf-8"),
        (STUDY.replace('"mappo"', '" MAPPO"').replace("[methods.n", "[methods .n"), "utf-8"),
    ],
    ids=["windows", "utf-16", "keys", "names"],
)
def test_a_file_as_people_save_it(tmp_path, text, encoding):
    assert planned(tmp_path, text, encoding) == planned(tmp_path, STUDY)


def test_a_label_names_one_folder_within_the_study(tmp_path):
    runs = planned(tmp_path, GAMES + '[methods."../a:b"]\nmethod = "mappo"')
    assert next(iter(runs.values())).out == tmp_path / "out/%2E.%2Fa%3Ab/matrix/climbing"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GAMES, "It names no method"),
        (GAMES + "[methods.mapo]", "Did you mean mappo"),
        (GAMES + "[method.mappo]", "Did you mean methods"),
        (STUDY.replace("penalty", "penalti"), "Did you mean matrix/penalty"),
        (STUDY + "widht = 3", "Did you mean width"),
        (STUDY + "lr = [1e-3, -1]", "narrow width=8 lr=-1 on matrix/climbing: --lr must be"),
        (STUDY + "lr = []", "empty list"),
        (STUDY + "lr = [1e-3, 0.001]", "twice"),
        (STUDY + 'out = "elsewhere"', "The study itself sets out"),
        (STUDY + GAMES, "goes above the first table"),
        (STUDY + '[methods.mappo.games."matrix/swap"]', "not in games"),
        (STUDY + "[methods.ippo]\nshaping = 0.3", "has no shaped reward"),
        (STUDY + "[methods.dmc]", "dmc plays only doudizhu"),
        (STUDY + '[methods.report]\nmethod = "ippo"', "needs the name report"),
        (STUDY + "[report]\ntitel = 'x'", "Did you mean title"),
        (STUDY + "[report]\nreference = 'mapo'", "Did you mean mappo"),
        (STUDY + "[report]\nreference = 'narrow'", "one of its settings: narrow width=8,"),
        (STUDY + "[report]\norder = ['narow']", "Did you mean narrow"),
        (STUDY + "[report]\nlabels = {mapo = 'Ours'}", "Did you mean mappo"),
        (STUDY + "[report]\nlabels = {mappo = 1}", "a table such as labels ="),
        (STUDY + "[report]\nmetric = 'win_rate'", "has no score win_rate"),
        (STUDY + "[methods.ippo", "not valid TOML"),
        (STUDY + f"layers = {list(range(50))}\nepochs = {list(range(1, 51))}", "10,002 runs"),
        (STUDY + "seed = [0, 1, 2]", "write seed = 0 and seeds = 3"),
        (STUDY.replace("seeds = 3", "seeds = [42, 43]"), "write seed = 42 and seeds = 2"),
        (STUDY + "[methods.rial]", 'write method = "dial" and algo = "rial"'),
        (STUDY + "layer-norm = False", "true and false in lower case"),
        (STUDY + "steps = 1,000,000", "1_000_000"),
        (STUDY + "lr = .5", "each side of the point"),
        (STUDY + "lr = 0,5", "decimal point"),
        (STUDY + "anneal-to = 0\nschedule-updates = 1", "falls to 0 at update 1"),
        (STUDY + "wandb = true", "only the command line may ask for it. Add --wandb"),
        (STUDY + "accept-changes = true", "The study itself sets accept_changes"),
        (STUDY + "network = 'mine:Net'", "add --trust mine:Net"),
        (STUDY + "[methods.x]\nmethod = 'mine:Config'", "add --trust mine:Config"),
        ("games = ['mine:Game']\n[methods.mappo]", "add --trust mine:Game"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_file_is_refused_before_anything_is_written_or_imported(
    tmp_path, capsys, text, message
):
    (tmp_path / "study.toml").write_text(text)
    (tmp_path / "mine.py").write_text("open('imported', 'w')")
    assert main(["study", "study.toml", "--out", "out"]) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"study.toml", "mine.py"}
