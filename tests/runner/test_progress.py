from types import SimpleNamespace

from jaxmarl_port.runner import progress


def test_the_time_left_goes_by_the_updates_after_the_first(monkeypatch, capsys):
    clock = iter([0.0, 50.0, 55.0, 60.0, 61.0])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    lines = progress.Progress(quiet=False)
    lines.start(0, 1001)
    for update in (1, 51, 101, 1001):
        lines.show(update, None)
    assert capsys.readouterr().err.splitlines() == [
        "update 1/1001",
        "update 101/1001, 01:30 left",
        "update 1001/1001, 00:00 left",
    ]
