"""A game of three steps in any spaces, whose steps a test may spoil."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from jaxmarl_envs import TimeStep
from jaxmarl_envs.spaces import array_dtype, mask_size

EVERY_OBSERVATION = Dict(
    vector=Box(0.0, 1.0, (3,)),
    entities=Box(-1.0, 1.0, (4, 2)),
    image=Box(0, 255, (4, 4, 3), np.uint8),
    category=Discrete(3),
    categories=MultiDiscrete([2, 5]),
)
EVERY_ACTION = [Discrete(3), MultiDiscrete([2, 3]), MultiBinary(4), Box(-1.0, 1.0, (2,))]


class Toy:
    n_agents = 2
    max_steps = 3
    observation_space = Box(0.0, 1.0, (3,))
    action_space = Discrete(3)

    def __init__(self, spoil=lambda time: {}, **members):
        self.spoil = spoil
        vars(self).update(members)

    def reset(self, key):
        return jnp.int32(0), self.show(jnp.int32(0), jnp.zeros(2))

    def step(self, time, action, key):
        assert action.shape == (2, *self.action_space.shape)
        assert action.dtype == array_dtype(self.action_space)
        reward = jnp.where(time < 3, action.reshape(2, -1).sum(1).astype(jnp.float32), 0)
        return time + 1, self.show(time + 1, reward)

    def show(self, time, reward):
        space = self.observation_space
        obs = jax.tree.map(
            lambda part: jnp.zeros((2, *part.shape), array_dtype(part)),
            dict(space) if isinstance(space, Dict) else space,
        )
        return TimeStep(
            obs=obs,
            global_state={"clock": jnp.minimum(time, 3.0)[None]},
            action_mask=jnp.ones((2, mask_size(self.action_space)), bool),
            alive=time < jnp.array([9, 2]),
            reward=reward,
            terminated=time >= 3,
            truncated=jnp.bool_(False),
        )._replace(**self.spoil(time))
