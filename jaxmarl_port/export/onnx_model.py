"""A policy as an ONNX model, which is written only once it has acted as the policy does."""

import importlib
import importlib.util
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.extend.core import jaxpr_as_fun

from jaxmarl_envs import InputError
from jaxmarl_port.export.agreement import play_trial, require_agreement
from jaxmarl_port.export.episodes import Steps
from jaxmarl_port.export.greedy import GreedyPolicy, UnfitError
from jaxmarl_port.files.disk import open_output
from jaxmarl_port.storage.stored import StoredRun

INSTALL_ONNX = "pip install jax2onnx"
_OPSET = 21
_BATCH = "B"
_FATAL = 4


class Exported(NamedTuple):
    inputs: dict[str, str]  # each one's type and shape, in words
    outputs: dict[str, str]
    n_checked: int  # steps


def require_converter() -> None:
    for name in ("jax2onnx", "onnxruntime"):
        if importlib.util.find_spec(name) is None:
            raise InputError(f"Export to ONNX needs the package {name}. Run: {INSTALL_ONNX}")


def export_onnx(run: StoredRun, seed: int | None, out: Path) -> Exported:
    params = run.params(seed)
    with open_output(out) as file:
        try:
            policy = GreedyPolicy(run.learner, params)
            steps = play_trial(run.learner, params)
            file.write(_checked_model(policy, steps))
        except UnfitError as error:
            raise InputError(
                f"This {run.config.method} policy cannot be exported to ONNX, as {error}. Nothing "
                "was written. Play it with jaxmarl_port.load_policy, or change that in its actor."
            ) from None
    return Exported(_describe(policy.inputs), _describe(policy.outputs), len(steps.episode))


def _checked_model(policy: GreedyPolicy, steps: Steps) -> bytes:
    """One game's program is mapped over the batch, so an actor may read its size as a number."""

    def act(*arrays: Any) -> list[Any]:
        results = policy(dict(zip(policy.inputs, arrays, strict=True)))
        return [results[name] for name in policy.outputs]

    def convert_and_check(for_batch: Callable[..., Any]) -> bytes:
        model = _convert(for_batch, policy)
        require_agreement(policy, _open_session(model), steps)
        return model

    # Traced beforehand, as the converter replaces JAX's and Flax's functions while it traces.
    for_game = jaxpr_as_fun(jax.make_jaxpr(act)(*policy.inputs.values()))
    with suppress(UnfitError):
        return convert_and_check(jax.vmap(for_game))
    # Slower, but the converter fails or errs on some batches of computed indices.
    return convert_and_check(lambda *batch: jax.lax.map(lambda game: for_game(*game), batch))


def _convert(for_batch: Callable[..., Any], policy: GreedyPolicy) -> bytes:
    shapes = [jax.ShapeDtypeStruct((_BATCH, *x.shape), x.dtype) for x in policy.inputs.values()]
    names = {"input_names": list(policy.inputs), "output_names": list(policy.outputs)}
    to_onnx = _import_converter()
    try:
        return to_onnx(
            for_batch, shapes, model_name="policy", opset=_OPSET, **names
        ).SerializeToString()
    except Exception as error:  # it has no class of its own for what it cannot carry
        raise UnfitError(f"jax2onnx cannot carry it ({_first_line(error)})") from error


def _import_converter() -> Any:
    # It imports flax.nnx, which up to flax 0.12.12 asks for a table that jax 0.12.2 has dropped.
    # No nnx module is converted here, so an empty one will do.
    vars(importlib.import_module("jax._src.tree_util")).setdefault("_registry", {})
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)  # it warns of each plugin that it skips
    return importlib.import_module("jax2onnx").to_onnx


def _open_session(model: bytes) -> Any:
    runtime = importlib.import_module("onnxruntime")
    runtime.set_default_logger_severity(_FATAL)  # its errors are raised too
    try:
        return runtime.InferenceSession(model, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise UnfitError(f"onnxruntime cannot load its model ({_first_line(error)})") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


def _describe(arrays: dict[str, Any]) -> dict[str, str]:
    return {k: f"{x.dtype} [{', '.join(map(str, (_BATCH, *x.shape)))}]" for k, x in arrays.items()}
