"""An update of DMC: play some rounds at every table, then take one step for each network."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmarl_envs import doudizhu
from jaxmarl_envs.doudizhu import SEATS
from jaxmarl_envs.doudizhu.game import reward_for_winning
from jaxmarl_port.core.learner import HAD_NO_DATA, Metrics, Split
from jaxmarl_port.learners.dmc.agent import Agent, Weights
from jaxmarl_port.learners.dmc.bidding import BIDS, BidFrames, bid_frames, bid_loss, init_bids
from jaxmarl_port.learners.dmc.evaluation import CHOOSING_DEAL_SEED, Match
from jaxmarl_port.learners.dmc.options import DmcOptions
from jaxmarl_port.learners.dmc.policy import DmcPolicy
from jaxmarl_port.learners.dmc.selfplay import (
    Deal,
    Frames,
    Tables,
    deal_and_bid,
    deal_games,
    explore,
    open_tables,
    play_round,
    redeal,
    take_frames,
)
from jaxmarl_port.learners.schedules import ramp
from jaxmarl_port.xla.batching import sum_over_rows, sum_where
from jaxmarl_port.xla.trees import join_leading_axes, take

_POINTS_WEIGHT = 0.05  # beside the cross-entropy of winning
_LEAST_VARIANCE = 1e-4  # of targets. Less may be rounding
_SLICE = 256  # frames that a CPU takes at once, where only some are valid


class DmcState(NamedTuple):
    params: Weights  # the networks that play
    trained: Weights | None  # those that `params` averages, or None if it is trained itself
    optimizers: dict[str, Any]  # by network
    games: Tables
    slot: Array  # [] where the tables' rings take the next round
    key: Array
    update: Array  # [] updates done


class Step(NamedTuple):
    """One network after its step. What was measured is NaN if it had no frame."""

    weights: Any
    optimizer: Any
    loss: Array  # []
    gradient_norm: Array  # [] before clipping


def play_loss(weights: Any, agent: Agent, frames: Frames, seat: int) -> tuple[Array, Array]:
    """Summed over the valid frames: the squared error, and with heads a cross-entropy too.

    Also the sums of the first objective's error and target, and of their squares, [2, 2].
    """
    outputs = agent.outputs(weights, frames.position, frames.move, seat, frames.contract)
    bombs = frames.position.bombs
    errors = agent.estimates(outputs, bombs, frames.move) - frames.target
    if agent.has_heads:
        wp = agent.objectives.index("wp")
        in_stakes = errors[:, 1 - wp] / reward_for_winning(bombs, agent.objectives[1 - wp])
        loss = optax.sigmoid_binary_cross_entropy(outputs[:, 0], (frames.target[:, wp] + 1) / 2)
        loss += _POINTS_WEIGHT * jnp.square(in_stakes)
    else:
        loss = jnp.square(errors[:, 0])
    fit = jnp.where(frames.valid, jnp.stack([errors[:, 0], frames.target[:, 0]]), 0.0)
    return jnp.where(frames.valid, loss, 0.0).sum(), jnp.stack([fit, fit**2]).sum(axis=-1)


def explained_variance(sums: Array, count: Array) -> Array:
    """From `play_loss`'s `sums` over `count` frames. NaN if their targets are all alike."""
    mean, mean_square = sums / count
    of_errors, of_targets = mean_square - mean**2
    return jnp.where(of_targets > _LEAST_VARIANCE, 1 - of_errors / of_targets, jnp.nan)


def _mean_of_measured(by_network: Iterable[Array]) -> Array:
    return jnp.nanmean(jnp.stack([*by_network]))


def make_optimizer(config: DmcOptions) -> optax.GradientTransformation:
    lr = ramp(config.lr, config.final_lr, config.horizon)
    if config.optimizer == "adam":
        step = optax.adam(lr)
    elif config.optimizer == "muon":
        step = optax.contrib.muon(lr, weight_decay=config.muon_weight_decay, consistent_rms=0.2)
    else:
        step = optax.rmsprop(
            lr,
            decay=config.rmsprop_decay,
            eps=config.rmsprop_epsilon,
            eps_in_sqrt=False,
            momentum=config.rmsprop_momentum,
        )
    return optax.chain(optax.clip_by_global_norm(config.max_grad_norm), step)


class DmcLearner:
    def __init__(self, config: DmcOptions, split: Split) -> None:
        self.config = config
        self.split = split
        self.agent = config.agent
        self.optimizer = make_optimizer(config)

    def init(self, key: Array, params: Weights | None = None) -> DmcState:
        config = self.config
        init_key, deal_key, key = jax.random.split(key, 3)
        if params is None:
            params = self.agent.init(init_key)
            params |= {BIDS: init_bids(init_key)} if config.bidding else {}
        deals = self.deal(params, self.split.keys(deal_key, config.tables))
        return DmcState(
            params=params,
            trained=jax.tree.map(jnp.copy, params) if config.averaging else None,
            optimizers={name: self.optimizer.init(weights) for name, weights in params.items()},
            games=open_tables(deals, config.rounds, config.n_returns),
            slot=jnp.int32(0),
            key=key,
            update=jnp.int32(0),
        )

    def update(self, state: DmcState) -> tuple[DmcState, Metrics]:
        state, bids, of_play = self.play(state)
        games, frames = take_frames(state.games, state.slot, self.config.rounds)
        state, of_learning = self.learn(state._replace(games=games), frames, bids)
        return state._replace(update=state.update + 1), of_learning | of_play

    def deal(self, params: Weights, keys: Array) -> Deal:
        config = self.config
        if config.bidding is None:
            return deal_games(keys)
        return deal_and_bid(config.biddings, params[BIDS], config.bid_epsilon, keys)

    def play(self, state: DmcState) -> tuple[DmcState, BidFrames | None, Metrics]:
        """Plays this update's rounds. Also gives the bids of the deals that ended."""
        config, params = self.config, state.params
        greedy = partial(explore, self.agent, params, config.epsilon, config.skip_forced)

        def one_round(carry: tuple[Tables, Array], key: Array) -> tuple[Any, Any]:
            tables, slot = carry
            keys = self.split.keys(key, config.tables)
            deal_keys, move_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
            draws = jax.vmap(lambda key: jax.random.uniform(key, (len(SEATS), 2)))(move_keys)
            tables, moves = play_round(
                tables, partial(greedy, draws), self.agent.objectives, config.td_lambda, slot
            )
            record = moves, Deal(tables.game, tables.auction), tables.first_move
            tables = redeal(tables, partial(self.deal, params), deal_keys)
            return (tables, (slot + 1) % tables.result.shape[1]), record

        keys = jax.random.split(jax.random.fold_in(state.key, state.update), config.rounds)
        (tables, slot), (moves, *ends) = jax.lax.scan(one_round, (state.games, state.slot), keys)
        (games, auctions), first_moves = join_leading_axes(ends)
        bids = None
        if auctions is not None:
            points = jax.vmap(doudizhu.settle)(auctions, games, first_moves)
            bids = join_leading_axes(jax.vmap(bid_frames)(auctions, points, games.finished))
        return state._replace(games=tables, slot=slot), bids, self.describe_play(moves, games)

    def describe_play(self, moves: Array, games: doudizhu.State) -> Metrics:
        """From the moves of each round, and the games after it. A mean of no games is NaN."""
        ended = games.finished & games.hands.any(axis=(1, 2))  # not a deal that all passed
        reward = doudizhu.score(games, self.config.reward)[:, 0]
        sums = moves.sum(), ended.sum(), (ended & games.landlord_won).sum(), (ended * reward).sum()
        n_moves, n_ended, landlord_won, reward = self.split.sum(sums)
        metrics = {
            "idle_share": 1 - n_moves / self.config.steps_per_update,
            "selfplay_landlord_wp": landlord_won / n_ended,
        }
        if self.config.log_returns:
            for seat, name in enumerate(SEATS):
                metrics[f"return_{name}"] = (-reward if seat else reward) / n_ended
        return metrics

    def learn(
        self, state: DmcState, frames: Frames, bids: BidFrames | None
    ) -> tuple[DmcState, Metrics]:
        """One step for each network, on `frames`, [N, 3, ...], and on `bids`."""
        before = state.params if state.trained is None else state.trained
        steps, explained = {}, []
        for seat, name in enumerate(self.agent.names):
            own = join_leading_axes(frames) if self.agent.shared else take(frames, np.s_[:, seat])
            (loss, fit), gradient = self.sum_over_frames(before[name], own, seat)
            steps[name] = self.step(
                before[name], state.optimizers[name], (loss, gradient), own.valid
            )
            explained.append(explained_variance(*self.split.sum((fit, own.valid.sum()))))
        if bids is not None:
            sums = sum_where(partial(jax.value_and_grad(bid_loss), before[BIDS]), bids, _SLICE // 2)
            steps[BIDS] = self.step(before[BIDS], state.optimizers[BIDS], sums, bids.valid)
        trained = {name: step.weights for name, step in steps.items()}
        optimizers = {name: step.optimizer for name, step in steps.items()}
        losses = {f"loss_{name}": step.loss for name, step in steps.items()}
        loss = _mean_of_measured(losses.values())
        metrics = {
            "loss": loss,
            HAD_NO_DATA: jnp.isnan(loss),  # a real NaN shows in the weights
            "explained_variance": _mean_of_measured(explained),
            "gradient_norm": _mean_of_measured(step.gradient_norm for step in steps.values()),
        }
        if state.trained is None:
            return state._replace(params=trained, optimizers=optimizers), metrics | losses
        # The average starts short, or it would long remember the initial weights.
        rate = jnp.maximum(1 - self.config.averaging, 10 / (state.update + 10.0))
        params = optax.incremental_update(trained, state.params, rate)
        state = state._replace(params=params, trained=trained, optimizers=optimizers)
        return state, metrics | losses

    def sum_over_frames(self, weights: Any, frames: Frames, seat: int) -> Any:
        """`play_loss` of one network of card play, and its gradient."""
        with_gradient = jax.value_and_grad(play_loss, has_aux=True)
        of_frames = partial(with_gradient, weights, self.agent, seat=seat)
        if self.config.skip_forced:
            return sum_where(of_frames, frames, _SLICE)
        return sum_over_rows(of_frames, frames)

    def step(self, weights: Any, optimizer: Any, sums: Any, valid: Array) -> Step:
        """`sums` are the loss and its gradient, summed over this device's `valid` frames."""
        loss, gradient, count = self.split.sum((*sums, valid.sum()))
        # Until the first games end there is no frame: the gradient is zero and the loss is NaN.
        gradient = jax.tree.map(lambda total: total / jnp.maximum(count, 1), gradient)
        steps, optimizer = self.optimizer.update(gradient, optimizer, weights)
        norm = jnp.where(count > 0, optax.tree.norm(gradient), jnp.nan)
        return Step(optax.apply_updates(weights, steps), optimizer, loss / count, norm)

    def evaluate(self, params: Weights, key: Array, episodes: Array) -> Metrics:
        if self.config.is_choosing:
            match = Match(self.agent, self.config.reward, deal_seed=CHOOSING_DEAL_SEED)
        else:
            match = Match(self.agent, self.config.reward, biddings=self.config.auctions)
        return match.evaluate(params, key, episodes)

    def policy(self, params: Weights) -> DmcPolicy:
        return DmcPolicy(self.agent, params, self.config.reward, self.config.biddings)
