"""The host's side of training: chunks of updates, with evaluation and saving between them."""

import logging
import signal
import time
from collections.abc import Callable, Container
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import numpy as np

from jaxmarl_envs.errors import EngineError
from jaxmarl_port.core.config import Config, list_trials
from jaxmarl_port.core.learner import HostLearner, Learner
from jaxmarl_port.runner.backend import backend_of
from jaxmarl_port.runner.cluster.processes import ProcessGroup
from jaxmarl_port.runner.compilation import lean_tracing, mending_cache
from jaxmarl_port.runner.debugging.breakpoints import has_quit_debugger
from jaxmarl_port.runner.devices import Layout
from jaxmarl_port.runner.evaluator import Score
from jaxmarl_port.runner.keeper import Keeper, validation_config
from jaxmarl_port.runner.origin import Origin, transplant
from jaxmarl_port.runner.progress import Progress
from jaxmarl_port.runner.records import Records
from jaxmarl_port.runner.replays import Replays
from jaxmarl_port.runner.resume import describe_rate, how_to_resume, require_within_budget
from jaxmarl_port.runner.saver import Saver, Write
from jaxmarl_port.runner.seeds import Stream
from jaxmarl_port.runner.signals import Abandoned, Interrupted, StoppedError, StopRequest
from jaxmarl_port.runner.stall import StallWatch
from jaxmarl_port.runner.summary import score_facts, scores_as_json, trials_as_json
from jaxmarl_port.runner.swept import evaluation_of
from jaxmarl_port.runner.transfer import announce
from jaxmarl_port.storage.checkpoint import Checkpoint, failures_in
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.metrics import last_update
from jaxmarl_port.tasks.agents import part_agents
from jaxmarl_port.xla.eager import is_eager
from jaxmarl_port.xla.trees import count_floats

logger = logging.getLogger(__name__)

# Short calls answer signals promptly, and XLA's CPU kernels free some memory only between calls.
_CHUNK_SECONDS = 0.5
_LONGEST_CHUNK_SECONDS = 5.0  # where a call is dear in itself

OnRow = Callable[[dict[str, Any]], object]


class TrainingLoop:
    """One stretch of a run, from its latest checkpoint to its budget or to a signal.

    Every process runs it in step, so whatever depends on a clock or a signal is agreed on.
    """

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        identity: Identity,
        progress: Progress,
        processes: ProcessGroup,
        replays: Replays,
        on_row: OnRow | None,
    ) -> None:
        self._config, self._folder = config, folder
        self._progress, self._processes, self._replays = progress, processes, replays
        self._trials = list_trials(config)
        self._score_facts = score_facts(config)  # now, as it may refuse them
        self._on_row = on_row if processes.is_first else None
        self._records = Records(config, folder, identity, processes)
        self._resumed = self._records.load_checkpoint()
        start = self._resumed or Checkpoint(0, {})
        self._keeper = Keeper(config, folder, self._records.identity, processes.is_first)
        self._saver = Saver(start.update, config.checkpoint_seconds)
        self._evaluated_update = last_update(start.metrics_csv)
        self._compile_s, self._train_s = start.compile_s, start.train_s
        self._failed: dict[int, int] = {}  # the update, by the trial's index
        self._mean_return: float | None = None
        self._stop = StopRequest()
        require_within_budget(config, folder, self._update)

    @property
    def _update(self) -> int:
        """Updates done. Until it is restored, a trainer is behind the checkpoint."""
        trainer = getattr(self, "_trainer", None)
        return max(self._saver.saved_update, trainer.update if trainer else 0)

    def run(
        self, learner: Learner | HostLearner, layout: Layout, n_devices: int, origin: Origin | None
    ) -> dict[str, Any]:
        """Trains, writes the summary and returns it. Only the first process has an `origin`."""
        with self._stop, closing(self._progress), closing(self._records), ExitStack() as opened:
            opened.enter_context(closing(self._saver))
            self._saver.shares_cores = layout.on_cpu
            try:
                with lean_tracing(), mending_cache():
                    self._set_up(learner, layout, origin, opened)
                self._train()
                return self._finish(n_devices)
            except StoppedError:
                self._save()
                raise self._interruption() from None
            except Abandoned:
                raise
            except BaseException as error:
                is_saved = self._save_after_a_fault()
                if has_quit_debugger(error) and (is_saved or not self._update):
                    raise self._interruption() from None
                if is_saved and isinstance(error, EngineError):
                    saved = f"The run is saved at update {self._update}."
                    raise EngineError(f"{error} {saved} {how_to_resume(self._folder)}") from error
                raise

    def _set_up(
        self,
        learner: Learner | HostLearner,
        layout: Layout,
        origin: Origin | None,
        opened: ExitStack,
    ) -> None:
        """Compiles every program, several at once, and gives the seeds their states."""
        config = self._config
        settings = f" of each of {config.n_settings} settings" if config.sweep else ""
        verb = "Starting" if is_eager() else "Compiling"
        self._progress.say(f"{verb} {config.method} for {config.seeds} seed(s){settings}.")
        started = time.perf_counter()
        evaluation = evaluation_of(learner, config, layout.split)
        backend = backend_of(evaluation)(layout, self._stop_if_asked)
        opened.callback(backend.close)
        self._trainer = backend.open_trainer(learner, config, self._folder.recordings)
        self._stop_if_asked()
        self._evaluator = backend.open_evaluator(evaluation, config, self._trainer.params)
        self._validator = None
        if other := validation_config(config):
            validation = evaluation_of(other.make_learner(layout.split), other, layout.split)
            self._validator = backend.open_evaluator(validation, other, self._trainer.params)
        count = count_floats(self._trainer.params) // layout.n_slots
        self._progress.say(f"Each seed has {count:,} parameters.")
        self._stop_if_asked()
        resumed, self._resumed = self._resumed, None
        if resumed is None:
            self._trainer.start()
        else:
            best = self._keeper.best_in(resumed.arrays, resumed.update, bool(self._validator))
            self._keeper.best = announce(best, layout)
            self._trainer.restore(resumed.arrays, resumed.update)
        self._evaluator.get_ready(config.final_episodes)
        if advice := self._trainer.advice():
            self._progress.say(advice)
        self._compile_s += time.perf_counter() - started

        if resumed is not None:
            resuming = f"Resuming {self._folder.path} from update {self._update}."
            self._progress.say(f"{resuming} {describe_rate(config, self._update)}".rstrip())
            self._report_failures()
        of_team, _ = part_agents(dict.fromkeys(self._evaluator.names))
        self._records.open([*of_team, *self._trainer.metric_names])
        if resumed is None and config.init_from:
            self._start_from(origin)
        self._keeper.begin(self._update, self._trainer.weights)

    def _start_from(self, origin: Origin | None) -> None:
        arrays = self._trainer.snapshot()
        if origin is not None:
            arrays = transplant(origin.weights, arrays)
            self._folder.write_origin(origin.record)
            if origin.remark:
                logger.warning("%s", origin.remark)
        self._trainer.restore(arrays, update=0)

    def _train(self) -> None:
        total, every = self._config.total_updates, self._config.eval_every
        chunk, call_seconds = 1, max(self._processes.all_gather(self._trainer.time_a_call()))
        chunk_seconds = min(max(_CHUNK_SECONDS, 10 * call_seconds), _LONGEST_CHUNK_SECONDS)
        first_update, watch = self._update + 1, StallWatch(self._config)
        self._progress.start(self._update, total)
        self._keeper.keep_if_due(self._update, self._trainer.weights)
        watch.look(self._update, self._trainer.weights)
        if self._update == 0:
            self._records.write_initial(self._evaluate({}))
        self._write_rows_if_due()  # the last stretch may have stopped while evaluating
        while self._update < total and len(self._failed) < len(self._trials):
            if self._progress.is_cut_off:
                self._stop.note(signal.SIGPIPE)
            self._stop_if_asked()
            next_stop = min(
                (self._update // every + 1) * every, self._keeper.next_due(self._update)
            )
            until = min(self._update + chunk, next_stop, total)
            started, before = time.perf_counter(), self._update
            self._trainer.advance(until)
            clocks = self._processes.all_gather(
                [time.perf_counter() - started, self._saver.is_due()]
            )
            elapsed, is_time_to_save = max(seconds for seconds, _ in clocks), clocks[0][1]
            chunk = max(1, int(chunk_seconds * (until - before) / elapsed))
            chunk = min(chunk, self._trainer.most_updates_at_once)
            self._train_s += elapsed
            self._report_failures()
            self._keeper.keep_if_due(self._update, self._trainer.weights)
            watch.look(self._update, self._trainer.weights)
            if until == first_update:  # so that trouble in saving shows early, and before any row
                self._save()
            self._write_rows_if_due()
            self._progress.show(self._update, self._mean_return)
            if is_time_to_save:
                self._saver.begin(self._update, partial(self._fetch_state, must_last=True))
        self._progress.close()

    def _stop_if_asked(self) -> None:
        """A signal to any process stops all. A lone process's host games ask at every step."""
        own, processes = self._stop.signal_number, self._processes
        numbers = processes.all_gather(own) if processes.count > 1 else [own]
        if first := next(filter(None, numbers), None):
            self._stop.signal_number = first
            raise StoppedError

    def _finish(self, n_devices: int) -> dict[str, Any]:
        config = self._config
        self._save()
        # This row comes after the checkpoint, as a run with a larger budget would not have it.
        if self._update % config.eval_every:
            self._write_rows()
        scores = self._final_scores(self._trainer.params, self._failed)
        summary = {
            "method": config.method,
            "n_devices": n_devices,
            **({"n_processes": self._processes.count} if self._processes.count > 1 else {}),
            **trials_as_json(config),
            "updates": self._update,
            "env_steps": self._update * config.steps_per_update,
            "compile_s": round(self._compile_s, 3),
            "train_s": round(self._train_s, 3),
            "episodes": config.final_episodes,
            "return_convention": config.return_convention,
            **self._score_facts,
            **scores_as_json(scores, config, self._failed),
            **({"best": self._score_best()} if self._keeper.best else {}),
        }
        self._records.write_summary(summary)
        self._processes.wait()
        return summary

    def _score_best(self) -> dict[str, Any]:
        """On the summary's episodes, as those that chose the weights flatter them."""
        config, best = self._config, self._keeper.best
        self._keeper.save_best(self._update, best)
        scores = self._final_scores(self._trainer.params_from(best), failures_in(best))
        return {
            "updates": best["update"].tolist(),
            **({"since": self._keeper.since} if self._keeper.since else {}),
            **scores_as_json(scores, config, failures_in(best)),
        }

    def _final_scores(self, params: Any, failed: Container[int]) -> dict[str, Score]:
        return self._evaluator.score(params, self._config.final_episodes, Stream.FINAL, 0, failed)

    def _write_rows_if_due(self) -> None:
        if self._update % self._config.eval_every == 0 and self._update > self._evaluated_update:
            self._write_rows()

    def _write_rows(self) -> None:
        rows = self._evaluate(self._trainer.mean_metrics())
        self._records.append(rows, self._update, self._train_s)
        self._evaluated_update = self._update
        if rows:
            self._mean_return = sum(row["eval_return"] for row in rows) / len(rows)
        for row in rows if self._on_row else ():
            self._on_row(part_agents(row)[0])  # type: ignore[misc]

    def _evaluate(self, of_training: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        """A row for each seed that has not failed."""
        params, episodes = self._trainer.params, self._config.eval_episodes
        scores = self._evaluator.score(params, episodes, Stream.CURVE, self._update, self._failed)
        team, agents = part_agents({name: score.mean for name, score in scores.items()})
        is_lost = np.isin(np.arange(len(self._trials)), list(self._failed))
        returns = team["eval_return"]
        if validator := self._validator:
            scores = validator.score(params, episodes, Stream.CHOICE, self._update, self._failed)
            returns = scores["eval_return"].mean
        self._keeper.consider(np.where(is_lost, np.nan, returns), self._trainer.weights)
        self._replays.write_if_due(self._folder.replays, self._trainer, self._update, self._failed)
        columns = team | of_training | team | agents  # the scores come first, and win
        position = {
            "update": self._update,
            "env_steps": self._update * self._config.steps_per_update,
        }
        return [
            trial.as_json() | position | {name: float(v[index]) for name, v in columns.items()}
            for index, trial in enumerate(self._trials)
            if index not in self._failed
        ]

    def _report_failures(self) -> None:
        for index, update in self._trainer.failures().items():
            if index not in self._failed and self._processes.is_first:
                trial = self._trials[index]
                hint = "" if is_eager() or self._failed else " --debug finds the line."
                logger.warning(
                    "Seed %s turned NaN at update %d and has stopped.%s", trial, update, hint
                )
            self._failed[index] = update

    def _save(self) -> None:
        """Returns once this update is on the disk."""
        self._saver.save(self._update, partial(self._fetch_state, must_last=False))
        self._processes.wait()  # so that none reports a save that failed

    def _fetch_state(self, must_last: bool) -> Write:
        arrays = self._trainer.snapshot(must_last) | self._keeper.for_checkpoint
        best = self._keeper.best
        seconds = self._compile_s, self._train_s
        checkpoint = Checkpoint(self._update, arrays, self._records.rows, *seconds)

        def write() -> None:
            self._records.save(checkpoint)
            self._keeper.save_best(checkpoint.update, best)

        return write

    def _save_after_a_fault(self) -> bool:
        """Whether anything is saved. The fault may have taken the state or the disk with it."""
        if self._processes.count == 1:
            with suppress(Exception):
                self._save()
        return 0 < self._saver.saved_update == self._update

    def _interruption(self) -> Interrupted:
        trainer = getattr(self, "_trainer", None)
        return Interrupted(
            self._stop.signal_number or signal.SIGINT,
            f"Stopped and saved at update {self._update}. {how_to_resume(self._folder)}"
            if self._update
            else "Stopped before the first update.",
            leaves_work_running=trainer is not None and trainer.is_learning,
        )
