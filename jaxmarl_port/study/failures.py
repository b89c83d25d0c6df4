"""Why runs failed, on the disk, so that the last job of an array can report them all."""

from pathlib import Path

from jaxmarl_port.files.disk import write_output
from jaxmarl_port.storage.listing import FAILURES
from jaxmarl_port.study.plan import PlannedRun
from jaxmarl_port.user_code.fingerprint import digest


class Failures:
    def __init__(self, study: Path) -> None:
        self._folder = study / FAILURES

    def note(self, run: PlannedRun, line: str) -> None:
        write_output(self._path_of(run), f"{line}\n".encode())

    def forget(self, run: PlannedRun) -> None:
        self._path_of(run).unlink(missing_ok=True)

    def read(self, run: PlannedRun) -> str | None:
        try:
            return self._path_of(run).read_text(errors="replace").strip()
        except FileNotFoundError:
            return None

    def _path_of(self, run: PlannedRun) -> Path:
        """Not in the run's folder, which may be what it could not make."""
        return self._folder / f"{digest(run.listed.folder.encode())}.txt"
