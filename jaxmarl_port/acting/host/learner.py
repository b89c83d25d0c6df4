"""Opens a seed's games for the runner, and gives a policy that can replay on them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import optax
from jax import Array

from jaxmarl_envs import EngineError, Pool
from jaxmarl_envs.host.game import HostGame
from jaxmarl_envs.host.pool import DEADLINE
from jaxmarl_envs.host.steps import step_shapes
from jaxmarl_port.acting.actor import Transition
from jaxmarl_port.acting.host.collector import PoolCollector, SyncCollector
from jaxmarl_port.acting.host.overlap import OverlapCollector
from jaxmarl_port.acting.host.scorer import PoolScorer
from jaxmarl_port.acting.learner import AlgorithmLearner
from jaxmarl_port.acting.policy import ActorPolicy
from jaxmarl_port.acting.rollout import with_step_metrics
from jaxmarl_port.core.host import SeedPlacement
from jaxmarl_port.core.learner import Evaluation
from jaxmarl_port.files.disk import output_format, write_output
from jaxmarl_port.files.gif import GifRecorder


class PoolLearner(AlgorithmLearner):
    def open_collector(self, key: Array, placement: SeedPlacement) -> PoolCollector:
        games = placement.games(self.config.n_envs)
        pool = self._open_pool(self.task.env, len(games), placement, self.overlaps)
        collector = OverlapCollector if self.overlaps else SyncCollector
        return collector(self, pool, key, placement.device, games)

    def rollout_shapes(self, n_games: int | None = None) -> Transition:
        shapes, game = super().rollout_shapes(n_games), self.task.env
        assert isinstance(game, HostGame)
        each = jax.ShapeDtypeStruct(shapes.done.shape, "float32")
        return with_step_metrics(shapes, dict.fromkeys(game.step_metric_names, each))

    def staged_evaluation(self) -> Evaluation:
        return Evaluation(open_scorer=self._open_scorer)

    def act_once(self, params: Any) -> Any:
        policy = self.policy(params)
        step = optax.tree.zeros_like(step_shapes(policy.env))
        return [policy.act(policy.start(), step, key) for key in (None, jax.random.key(0))]

    def policy(self, params: Any) -> "HostPolicy":
        env: Any = self.task.eval_env
        return HostPolicy(env, params, self.lone_actor, self.config.greedy, self.replayed_actor)

    def _open_scorer(self, placement: SeedPlacement) -> PoolScorer:
        config = self.config
        n_games = min(config.n_envs, config.eval_episodes)
        pool = self._open_pool(self.task.eval_env, n_games, placement)
        return PoolScorer(self.scored_actor, pool, config.greedy, placement.device)

    def _open_pool(
        self, game: Any, n_games: int, placement: SeedPlacement, independent: bool = False
    ) -> Pool:
        return Pool(
            game,
            n_games,
            self.config.workers or placement.cores,
            independent=independent,
            deadline=self.config.deadline or DEADLINE,
            folder=placement.folder,
            may_show=placement.may_show,
            while_waiting=placement.while_waiting,
        )


@dataclass(frozen=True, eq=False)
class HostPolicy(ActorPolicy):
    env: HostGame

    def replay(self, key: Array, path: Path) -> None:
        """Writes one episode as a GIF, or in a format of the game's own."""
        file_format = output_format(Path(path), ("gif", *self.env.recording_formats))
        if file_format == "gif":
            recorder = GifRecorder(self.env.frame_seconds)
            with Pool(self.env, 1, will_render=True) as pool:
                self._play(pool, key, before_step=lambda: recorder.add(pool.render(0)))
            recorder.write_gif(Path(path))
            return
        with tempfile.TemporaryDirectory() as name:
            with Pool(self.env.recording(file_format), 1, folder=Path(name)) as pool:
                self._play(pool, key)
            written = Path(name).rglob(f"*.{file_format}")
            first = min(written, key=lambda file: file.stat().st_mtime_ns, default=None)
            if first is None:
                raise EngineError(f"The engine wrote no .{file_format} file.")
            write_output(Path(path), first.read_bytes())

    def _play(self, pool: Pool, key: Array, **options: Any) -> None:
        seated = self._as_replayed()
        scorer = PoolScorer(seated._actor, pool, self._is_greedy, jax.local_devices()[0])
        scorer.play(seated.params, key, range(1), **options)
