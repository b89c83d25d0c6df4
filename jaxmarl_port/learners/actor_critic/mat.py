"""MAT (Wen et al. 2022): PPO, with a transformer that picks the agents' actions in turn."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_port.acting.actor import Observation
from jaxmarl_port.learners.actor_critic.options import MatOptions
from jaxmarl_port.learners.actor_critic.ppo import PPO
from jaxmarl_port.learners.actor_critic.team import Sample, Team, Weights, as_inputs
from jaxmarl_port.networks.distributions import from_game, sample_each, to_game
from jaxmarl_port.networks.recurrence import Hidden
from jaxmarl_port.networks.transformer import MultiAgentTransformer, audible_in
from jaxmarl_port.xla.trees import add_axis, swap_leading_axes, take, where_rows


class TransformerTeam(Team):
    config: MatOptions
    follows_partners = True
    probabilities: Any = None  # an agent's depend on what those before it draw

    @property
    def obeys_hears(self) -> bool:
        return self.config.channel == "limited"

    def make_network(self) -> MultiAgentTransformer:
        return MultiAgentTransformer(self.architecture, self.config.blocks, self.config.heads)

    def act(
        self, params: Weights, carry: Hidden, observation: Observation, keys: Array, *, greedy: bool
    ) -> tuple[Hidden, Array, Sample]:
        """Each agent's turn decodes one position, and keeps its keys and values for the rest."""
        inputs = as_inputs(add_axis(observation))
        encoded, audible = self.apply("encode", params, inputs), audible_in(inputs)
        (n_envs, n_agents), space = encoded.shape[:2], self.spec.action_space
        decode = partial(self.network.apply, {"params": params}, method="decode")

        def take_turn(before: tuple[Array, Any], now: tuple[Array, ...]) -> tuple[Any, Sample]:
            agent, features, mask, keys = now
            own_row = None if audible is None else audible[:, agent, None]
            arguments = features[:, None], before[0], mask[:, None], before[1], agent[None]
            policy, _, cache = decode(*arguments, own_row)
            action = policy.mode() if greedy else sample_each(policy, keys)
            if observation.played is not None:
                is_partner, played = take(observation.played, (slice(None), agent, None))
                action = where_rows(is_partner, from_game(space, played, action), action)
            return (action, cache), Sample(action[:, 0], policy.log_prob(action)[:, 0])

        no_action = jnp.repeat(self.example()[3][0, :, :1], n_envs, axis=0)
        cache = jnp.zeros((self.network.blocks, 2, n_envs, n_agents, 2 * self.config.width))
        keys = jax.vmap(lambda key: jax.random.split(key, n_agents), out_axes=1)(keys)
        turns = jnp.arange(n_agents), encoded.swapaxes(0, 1), observation.action_mask.swapaxes(0, 1)
        _, by_agent = jax.lax.scan(
            take_turn, (no_action, [tuple(x) for x in cache]), (*turns, keys)
        )
        sample = swap_leading_axes(by_agent)
        return carry, to_game(space, sample.action), sample


class MAT(PPO):
    team_class = TransformerTeam
