"""`python without_jax.py MODEL.onnx EPISODES.npz ...` plays each model beside its recording.

It prints a line of JSON for each, and needs only onnxruntime.
"""

import json
import sys

sys.modules.update(dict.fromkeys(["jax", "jaxlib", "flax", "jaxmarl_port", "jaxmarl_envs"]))

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402


def compare(model, recording):
    """All episodes in one batch, which shrinks as they end. The model keeps its own memory."""
    session, rows = onnxruntime.InferenceSession(model), dict(np.load(recording))
    shapes = {x.name: x.shape for x in session.get_inputs()}
    n_episodes, actions = rows["episode"].max() + 1, np.zeros_like(rows["action"])
    memory = np.zeros((n_episodes, *shapes.get("memory", [])[1:]), np.float32)
    for step in range(rows["step"].max() + 1):
        now = rows["step"] == step
        games = rows["episode"][now]
        inputs = {x: memory[games] if x == "memory" else rows[x][now] for x in shapes}
        (actions[now],) = session.run(["action"], inputs)
        if "memory" in shapes:
            (memory[games],) = session.run(["next_memory"], inputs)
    ours, theirs = rows["action"][rows["by_policy"]], actions[rows["by_policy"]]
    return {
        "inputs": list(shapes),
        "outputs": [x.name for x in session.get_outputs()],
        "actions": ours.size,
        "kinds": len(np.unique(ours)),
        "largest_error": float(np.abs(ours - theirs).max()),
    }


for pair in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    print(json.dumps(compare(*pair)))
