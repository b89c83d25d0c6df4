"""Progress on standard error: a bar on a terminal, and plain lines in a pipe or a file."""

import sys
import time

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: tqdm | None = None
        self.is_cut_off = False  # whether the reader has gone, as `head` does

    def say(self, line: str) -> None:
        if not self._quiet:
            try:
                tqdm.write(line, file=sys.stderr)
            except OSError:
                self.is_cut_off = True

    def start(self, update: int, total: int) -> None:
        self._total = total
        self._warm: tuple[int, float] | None = None  # the update that was shown first, and when
        self._next_line_at = time.monotonic()
        if not self._quiet and sys.stderr.isatty():
            shape = (
                "{percentage:3.0f}%|{bar}| update {n_fmt}/{total_fmt}{postfix}, {remaining} left"
            )
            self._bar = tqdm(initial=update, total=total, bar_format=shape, smoothing=0.05)

    def show(self, update: int, eval_return: float | None) -> None:
        score = "" if eval_return is None else f"return {eval_return:.3f}"
        now = time.monotonic()
        if self._bar is not None:
            self._bar.set_postfix_str(score, refresh=False)
            self._bar.update(update - self._bar.n)
        elif update == self._total or now >= self._next_line_at:
            parts = f"update {update}/{self._total}", score, self._time_left(update, now)
            self.say(", ".join(filter(None, parts)))
            self._next_line_at = now + _SECONDS_BETWEEN_LINES

    def _time_left(self, update: int, now: float) -> str:
        """The first update sets no pace: on a GPU, its warm-up and save cost tens of updates."""
        if self._warm is None:
            self._warm = update, now
            return ""
        since_update, since = self._warm
        left = (now - since) / (update - since_update) * (self._total - update)
        return f"{tqdm.format_interval(left)} left"

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
