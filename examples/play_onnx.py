"""Plays an exported recurrent policy in mpe2's own spread. It needs onnxruntime, and no JAX.

python examples/play_onnx.py policy.onnx
"""

import sys

import numpy as np
import onnxruntime
from mpe2 import simple_spread_v4

game = simple_spread_v4.parallel_env()
model = onnxruntime.InferenceSession(sys.argv[1])
shapes = {x.name: (1, *x.shape[1:]) for x in model.get_inputs()}  # for one game
mask = np.ones(shapes["action_mask"], bool)

seen, _ = game.reset(seed=0)
memory, earned = np.zeros(shapes["memory"], np.float32), 0.0
while game.agents:
    obs = np.array([[seen[agent] for agent in game.agents]])
    action, memory = model.run(None, {"obs": obs, "action_mask": mask, "memory": memory})
    seen, rewards, *_ = game.step(dict(zip(game.agents, action[0], strict=True)))
    earned += np.mean(list(rewards.values()))
print(f"return {earned:.1f}")
