"""One bar for a whole study, in the place of each run's own."""

import sys
import time

from tqdm import tqdm

from jaxmarl_port.files.figures import printable
from jaxmarl_port.runner.progress import Progress

_SECONDS_BETWEEN_LINES = 30.0


class StudyProgress(Progress):
    """Every run counts as much as any other. In a pipe or a file it writes plain lines."""

    def __init__(self, n_done: int, n_runs: int) -> None:
        super().__init__(quiet=False)
        self._n_begun, self._n_runs = n_done, n_runs
        shape = "{percentage:3.0f}%|{bar}| {remaining} left, {desc}"
        self._whole = tqdm(
            total=n_runs,
            initial=n_done,
            bar_format=shape,
            smoothing=0,
            disable=not sys.stderr.isatty(),
        )

    def begin(self, name: str) -> None:
        self._n_begun += 1
        self._name = f"run {self._n_begun}/{self._n_runs}: {printable(name)}"
        self._next_line_at = 0.0
        self._show(0.0, "compiling")

    def warn(self, line: str) -> None:
        super().say(line)

    def finish(self) -> None:
        self._whole.update(self._n_runs - self._whole.n)

    def end(self) -> None:
        self._whole.close()

    def say(self, line: str) -> None:
        """A run's remarks on its devices would be the same for all."""

    def start(self, update: int, total: int) -> None:
        self._total = total

    def show(self, update: int, eval_return: float | None) -> None:
        score = "" if eval_return is None else f", return {eval_return:.3f}"
        self._show(update / self._total, f"{update / self._total:.0%}{score}")

    def _show(self, share: float, state: str) -> None:
        if not self._whole.disable:
            self._whole.set_description_str(f"{self._name}, {state}", refresh=not share)
            self._whole.update(self._n_begun - 1 + share - self._whole.n)
        elif share == 1 or time.monotonic() >= self._next_line_at:
            self.warn(f"{self._name}, {state}")
            self._next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES
