"""HAPPO (Kuba et al. 2022): agents take their PPO steps in turn, each allowing for those before."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.core.learner import Metrics
from jaxmarl_port.learners.actor_critic.losses import Minibatch
from jaxmarl_port.learners.actor_critic.ppo import PPO, PPOState, make_adams
from jaxmarl_port.learners.actor_critic.team import Weights
from jaxmarl_port.networks.actor_critic import is_of_critic
from jaxmarl_port.xla.trees import add_axis, take

_OF_THE_CRITIC = "critic_value_loss"
_ORDER = 2**31  # a stream beyond those of the minibatches, which the environments number


class HAPPO(PPO):
    """Each agent has an actor and an optimiser. There is one critic, and so one advantage."""

    def init_optimizer(self, params: Weights) -> Any:
        adams, (actors, critic) = make_adams(self.config), _apart(params)
        return jax.vmap(adams["actor"].init)(actors), adams["critic"].init(critic)

    def update_epochs(
        self, state: PPOState, sequences: Minibatch, key: Array
    ) -> tuple[PPOState, Metrics]:
        config, adams = self.config, make_adams(self.config)
        (actors, critic), (optimizers, critic_optimizer) = _apart(state.params), state.optimizer

        def actor_loss(actor: Weights, batch: Minibatch) -> tuple[Array, Metrics]:
            loss, metrics = self.loss(add_axis(actor) | critic, batch)
            return loss, {k: x for k, x in metrics.items() if k not in ("loss", _OF_THE_CRITIC)}

        def update_agent(carry: tuple[Any, Array], agent: Array) -> tuple[Any, Metrics]:
            of_all, factor = carry
            own = self.of_agent(sequences, agent)
            # The factor is positive, so it may move inside the clipped objective's minimum.
            weighted = own._replace(advantage=factor * own.advantage)
            before = take(of_all, agent)
            after, metrics = self.minimize(actor_loss, adams["actor"].update, before, weighted, key)
            of_all = jax.tree.map(lambda x, new: x.at[agent].set(new), of_all, after)
            return (of_all, factor * self.ratio(add_axis(after[0]) | critic, own)), metrics

        order = jax.random.permutation(jax.random.fold_in(key, _ORDER), self.team.spec.n_agents)
        start = (actors, optimizers), jnp.ones_like(sequences.advantage[..., :1])
        ((actors, optimizers), _), by_agent = jax.lax.scan(update_agent, start, order)

        def critic_loss(critic: Weights, batch: Minibatch) -> tuple[Array, Metrics]:
            loss, metrics = self.loss(jax.tree.map(lambda x: x[:1], actors) | critic, batch)
            return loss, {_OF_THE_CRITIC: metrics[_OF_THE_CRITIC]}

        before, first = (critic, critic_optimizer), self.of_agent(sequences, 0)
        after, metrics = self.minimize(critic_loss, adams["critic"].update, before, first, key)
        metrics |= {name: values.mean() for name, values in by_agent.items()}
        metrics["loss"] = (
            metrics["policy_loss"]
            - config.entropy * metrics["entropy"]
            + config.extra_loss_weight * metrics.get("extra_loss", 0)
            + config.value_weight * metrics[_OF_THE_CRITIC]
        )
        return state._replace(params=actors | after[0], optimizer=(optimizers, after[1])), metrics

    def ratio(self, params: Weights, own: Minibatch) -> Array:
        """One agent's new probability of what it played over the old, [T, B, 1]. 1 when dead."""
        policy = self.team.unroll(params, own.inputs, own.memory, own.done, own.action).policy
        return jnp.exp(jnp.where(own.policy_mask, policy.log_prob(own.action) - own.log_prob, 0))

    def of_agent(self, sequences: Minibatch, agent: Array | int) -> Minibatch:
        """With an agent axis of 1."""

        def own(x: Array) -> Array:
            has_agents = x.shape[2:3] == (self.team.spec.n_agents,)
            return jax.lax.dynamic_index_in_dim(x, agent, axis=2) if has_agents else x

        return jax.tree.map(own, sequences)


def _apart(params: Weights) -> tuple[Weights, Weights]:
    critic = {name: weights for name, weights in params.items() if is_of_critic(name)}
    return {name: weights for name, weights in params.items() if name not in critic}, critic
