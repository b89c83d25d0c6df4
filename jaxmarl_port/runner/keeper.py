"""--keep: the weights of every Nth update, and those with which each seed evaluated best."""

from collections.abc import Callable

import numpy as np

from jaxmarl_port.core.config import Config
from jaxmarl_port.core.keep import Keep
from jaxmarl_port.core.options import MAX_COUNT
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.kept import save_kept
from jaxmarl_port.storage.trees import NamedArrays

_BEST = "best/"  # how the names of the best weights begin in a checkpoint

Weights = Callable[[], NamedArrays]  # fetches every trial's from the devices


class Keeper:
    """Every process has one, and only one of them `writes`.

    The best so far ride in each checkpoint, so that a resume goes on from the same best.
    """

    def __init__(self, config: Config, folder: RunFolder, writes: bool) -> None:
        self._keep, self._folder, self._writes = Keep.read(config.keep), folder, writes
        # As `Weights` gives them, with each trial's `eval_return`. Empty before an evaluation.
        self.best: NamedArrays = {}

    def best_in(self, checkpoint: NamedArrays) -> NamedArrays:
        stored = [name for name in checkpoint if self._keep.best and name.startswith(_BEST)]
        return {name.removeprefix(_BEST): checkpoint[name] for name in stored}

    @property
    def for_checkpoint(self) -> NamedArrays:
        return {_BEST + name: array for name, array in self.best.items()}

    def next_due(self, update: int) -> int:
        """The first update after this one whose weights are kept."""
        every = self._keep.every
        return (update // every + 1) * every if every else MAX_COUNT

    def keep_if_due(self, update: int, weights: Weights) -> None:
        if self._keep.every and update % self._keep.every == 0:
            fetched = weights()  # in which every process takes part
            if self._writes:
                save_kept(self._folder, update, fetched)

    def consider(self, returns: np.ndarray, weights: Weights) -> None:
        """`returns`, [trials], are NaN for a lost seed. Of equals, the later has trained longer."""
        if not self._keep.best:
            return
        is_better = returns >= self.best.get("eval_return", -np.inf)
        if self.best and not is_better.any():
            return
        now = weights() | {"eval_return": np.where(is_better, returns, -np.inf)}
        self.best = {
            name: np.where(is_better.reshape(-1, *[1] * (x.ndim - 1)), x, self.best.get(name, x))
            for name, x in now.items()
        }

    def save_best(self, update: int, best: NamedArrays) -> None:
        """`best` is this keeper's, as it was at `update`."""
        if best and self._writes:
            save_kept(self._folder, update, best, is_best=True)
