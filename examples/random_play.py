"""Steps a built-in game, and hands it to Gymnasium and PettingZoo."""

import jax

import jaxmarl_envs
from jaxmarl_envs.export import to_gymnasium, to_pettingzoo

env = jaxmarl_envs.make("mpe/simple_spread", n_agents=4)
reset_key, action_key, step_key = jax.random.split(jax.random.key(0), 3)
state, step = env.reset(reset_key)
action = jaxmarl_envs.random_action(env.action_space, step.action_mask, action_key)
state, step = env.step(state, action, step_key)
print(step.reward)

print(to_gymnasium(env).action_space)
print(to_pettingzoo(env).possible_agents)  # needs `pip install pettingzoo`
