import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_port.networks.q_network import QHead
from jaxmarl_port.networks.recurrence import GRUCell

NORMAL = nn.initializers.normal(0.5)


def test_the_fused_gru_is_flaxs():
    rng = np.random.default_rng(0)
    hidden, x = jnp.array(rng.normal(size=(2, 4))), jnp.array(rng.normal(size=(2, 3)))
    theirs = nn.GRUCell(4, bias_init=NORMAL)
    (expected, _), variables = theirs.init_with_output(jax.random.key(0), hidden, x)

    def fuse(source):
        gates = [variables["params"][source + gate] for gate in "rzn"]
        return {
            "kernel": jnp.hstack([gate["kernel"] for gate in gates]),
            "bias": jnp.hstack([gate.get("bias", jnp.zeros(4)) for gate in gates]),
        }

    ours = {"params": {"input": fuse("i"), "hidden": fuse("h")}}
    found = GRUCell(4, NORMAL, NORMAL).apply(ours, hidden, x)
    np.testing.assert_allclose(found, [expected, expected], atol=1e-6)


def test_a_dueling_heads_mean_is_its_state_value():
    x = jnp.array([[1.0, -2.0], [0.5, 3.0]])
    q, variables = QHead(5, True, NORMAL).init_with_output(jax.random.key(0), x)
    value = x @ variables["params"]["value"]["kernel"]
    np.testing.assert_allclose(q.mean(axis=-1, keepdims=True), value, atol=1e-6)
    assert (q.std(axis=-1) > 0).all()
