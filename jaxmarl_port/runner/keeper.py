"""--keep: the weights of every Nth update, and those with which each seed evaluated best."""

import logging
from collections.abc import Callable

import numpy as np

from jaxmarl_port.core.config import Config
from jaxmarl_port.files.disk import set_aside
from jaxmarl_port.options.keep import Choice, Keep
from jaxmarl_port.options.option import MAX_COUNT
from jaxmarl_port.storage.checkpoint import Checkpoint, write_checkpoint
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.kept import checksums, path_of_kept
from jaxmarl_port.storage.trees import NamedArrays
from jaxmarl_port.tasks.held_out import MayHoldOut

logger = logging.getLogger(__name__)

_BEST = "best/"  # how the names of the best weights begin in a checkpoint
# Beside the best weights, each [trials]: their return, or minus infinity while there is none; the
# update at which the choice began; and a checksum of the weights of update 0.
_RETURN, _SINCE, _UNTRAINED = "eval_return", "since", "untrained"

FetchWeights = Callable[[], NamedArrays]  # every trial's, from the devices


def validation_config(config: Config) -> Config | None:
    """What --keep best evaluates, where the curve's episodes would give away the final score's."""
    if Keep.read(config.keep).best and isinstance(config, MayHoldOut) and config.holds_out:
        return config.for_choosing()
    return None


class Keeper:
    """Every process has one, and only one of them `writes`.

    The best so far ride in each checkpoint, so that a resume goes on from the same best.
    """

    def __init__(self, config: Config, folder: RunFolder, identity: Identity, writes: bool) -> None:
        self._keep, self._folder, self._writes = Keep.read(config.keep), folder, writes
        self._identity = identity
        self.best: NamedArrays = {}  # as `FetchWeights` gives them, and the three above

    def best_in(self, checkpoint: NamedArrays, update: int, validates: bool) -> NamedArrays:
        """Nothing if other code or another opponent has scored them, or the summary's own data."""
        stored = [name for name in checkpoint if self._keep.best and name.startswith(_BEST)]
        best = {name.removeprefix(_BEST): checkpoint[name] for name in stored}
        if not best or (validates and _SINCE not in best):  # an earlier release chose by the curve
            return {}
        zeros = np.zeros_like(best["update"])
        best = {_SINCE: zeros, _UNTRAINED: zeros.astype(np.uint32)} | best
        best[_RETURN] = np.where(best["update"] > 0, best[_RETURN], -np.inf)
        since = best[_SINCE].max()
        is_stale = any(
            since < x.update <= update and x.alters_scores for x in self._identity.changes
        )
        return {} if is_stale else best

    def begin(self, update: int, weights: FetchWeights) -> None:
        """Where there is no best to go on from. Until there is one, a trial has its latest."""
        if not self._keep.best or self.best:
            return
        now = weights()
        count = len(now["update"])
        self.best = now | {_RETURN: np.full(count, -np.inf), _SINCE: np.full(count, update, "i4")}
        self.best[_UNTRAINED] = checksums(now) if update == 0 else np.zeros(count, np.uint32)
        if self._writes and (earlier := path_of_kept(self._folder, "best")).exists():
            logger.warning("%s is kept as %s.", earlier, set_aside(earlier).name)

    @property
    def since(self) -> int:
        """The best are chosen among the evaluations after this update."""
        return int(self.best[_SINCE].max()) if self.best else 0

    @property
    def for_checkpoint(self) -> NamedArrays:
        return {_BEST + name: array for name, array in self.best.items()}

    def next_due(self, update: int) -> int:
        """The first update after this one whose weights are kept."""
        every = self._keep.every
        return (update // every + 1) * every if every else MAX_COUNT

    def keep_if_due(self, update: int, weights: FetchWeights) -> None:
        if self._keep.every and update % self._keep.every == 0:
            self._save(update, update, weights())  # every process takes part in the fetch

    def consider(self, returns: np.ndarray, weights: FetchWeights) -> None:
        """`returns`, [trials], are NaN for a lost seed. Of equals, the later has trained longer."""
        if not self._keep.best:
            return
        has_none = np.isneginf(self.best[_RETURN])
        is_better = returns >= self.best[_RETURN]
        if not (is_better | has_none).any():
            return
        now = weights()
        if has_none.any():  # a warm-up's evaluations are still of the first weights
            is_better &= checksums(now) != self.best[_UNTRAINED]
        now[_RETURN], takes = np.where(is_better, returns, -np.inf), is_better | has_none
        self.best = self.best | {
            name: np.where(takes.reshape(-1, *[1] * (x.ndim - 1)), x, self.best[name])
            for name, x in now.items()
        }

    def save_best(self, update: int, best: NamedArrays) -> None:
        """`best` is this keeper's, as it was at `update`."""
        if best and best["update"].any():
            self._save("best", update, best)

    def _save(self, choice: Choice, update: int, weights: NamedArrays) -> None:
        if self._writes:
            self._folder.kept.mkdir(exist_ok=True)
            kept = Checkpoint(update, weights, identity=self._identity)
            write_checkpoint(path_of_kept(self._folder, choice), kept)
