"""Times the repeat of a finished study, up to the moment at which its report would begin.

One tiny run of MAPPO is trained. The others are copies of it, each with its own entropy weight.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

from jaxmarl_port.cli import main as command

STUDY = """seeds = 5
steps = 2e4
games = ["matrix/climbing"]
[methods.mappo]
entropy = {}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    values = [number / 1e6 for number in range(1, parser.parse_args().runs + 1)]
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "study.toml"), Path(folder, "out")
        study = ["study", str(file), "--out", str(out)]
        file.write_text(STUDY.format(values[:1]))
        command(study)
        first, *others = (out / f"mappo entropy={x:.12g}/matrix/climbing" for x in values)
        config = json.loads((first / "config.json").read_text())
        for path, value in zip(others, values[1:], strict=True):
            shutil.copytree(first, path, ignore=shutil.ignore_patterns("checkpoints", "kept"))
            (path / "config.json").write_text(json.dumps(config | {"entropy": value}))

        file.write_text(STUDY.format(values))
        started = time.perf_counter()
        with mock.patch("jaxmarl_port.cli.study.write_report", return_value="") as report:
            command(study)
        seconds = time.perf_counter() - started
        print(f"Found {len(report.call_args.args[0]):,} finished runs in {seconds:.1f} s.")


if __name__ == "__main__":
    main()
