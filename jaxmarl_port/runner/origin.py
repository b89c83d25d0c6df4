"""--init-from: another run's weights, in the place of a new run's own."""

import textwrap
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.config import Config, list_seeds, list_trials
from jaxmarl_port.core.learner import HostLearner, Learner
from jaxmarl_port.options.keep import read_choice
from jaxmarl_port.options.options import describe
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.identify import Identifier
from jaxmarl_port.storage.identity import Identity
from jaxmarl_port.storage.kept import PARAMS, digest_of_weights, is_learned, is_weight, load_chosen
from jaxmarl_port.storage.migrations import former_array_names
from jaxmarl_port.storage.trees import NamedArrays, name_leaves

_NETWORKS = ("Network", "Channel")  # the groups of options that say what weights compute
# Of those, these only draw the first weights or train them. Code counts by its fingerprint.
_LEAVE_THE_FUNCTION = {"init", "gain", "mixer_gain", "gru_init", "chunk", "actor_value_weight"}
_LEAVE_THE_FUNCTION |= {"noise", "final_noise", "logit_penalty", "listening_loss", "penalties_from"}
_LEAVE_THE_FUNCTION |= {"silent", "network"}


class Origin(NamedTuple):
    weights: NamedArrays  # each [trials, ...]
    record: dict[str, Any]  # for origin.json
    digest: str  # of all that run's weights
    remark: str | None  # on seeds that start alike


def origin_of(config: Config, learner: Learner | HostLearner) -> Origin | None:
    """None for a run that has begun, so the other may go. No code that it names is imported."""
    if config.init_from is None or (config.out and RunFolder(config.out).has_begun()):
        return None
    folder = RunFolder(config.init_from)
    source = folder.read_identity()
    choice = read_choice(config.init_checkpoint or "last")
    arrays = load_chosen(folder, choice).renamed(former_array_names(config)).arrays
    first_seed, n_seeds = source.seeds.start, len(source.seeds)
    sound = np.flatnonzero(~arrays["failed"][:n_seeds])  # of a sweep's first setting
    if not len(sound):
        raise InputError(f"Every seed of {folder.path} turned NaN. Choose another --init-from.")
    # By a seed's number, so that it starts alike whichever others are trained with it.
    seeds = np.array([trial.seed for trial in list_trials(config)])
    chosen = sound[(seeds - first_seed) % len(sound)]
    chosen = np.where(np.isin(seeds - first_seed, sound), seeds - first_seed, chosen)

    theirs = {name: array[chosen] for name, array in arrays.items() if is_weight(name)}
    params = jax.eval_shape(lambda: learner.init(jax.random.key(0)).params)
    _require_fit(name_leaves({PARAMS: params}), theirs, folder)
    _require_same_function(config, source.at(choice), folder)
    own = chosen[: len(list_seeds(config))]
    record: dict[str, Any] = {
        "run": str(folder.path),
        "method": source.method,
        "checkpoint": choice,
    }
    record |= {"seeds": (first_seed + own).tolist(), "updates": arrays["update"][own].tolist()}
    # The new run's schedules start again, so it takes no counts.
    weights = {name: x for name, x in theirs.items() if is_learned(name, x)}
    remark = _describe_twins(list_seeds(config), record["seeds"], folder)
    return Origin(weights, record, digest_of_weights(arrays), remark)


def transplant(weights: NamedArrays, fresh: NamedArrays) -> NamedArrays:
    """A `fresh` state with other `weights`, also in its copies of them, as in a target network."""
    result = fresh | weights
    for copy, original in _find_copies(fresh):
        for name, array in weights.items():
            twin = copy + name.removeprefix(original)
            if f"{name}/".startswith(f"{original}/") and twin in fresh:
                is_stacked = fresh[twin].ndim > array.ndim
                copied = array[:, None] if is_stacked else array
                result[twin] = np.broadcast_to(copied, fresh[twin].shape).copy()
    return result


def _find_copies(fresh: NamedArrays) -> set[tuple[str, str]]:
    """The path of each part of the state that starts as a copy of weights, and of those weights.

    Only random arrays tell, as a bias of zeros looks like an optimiser's moments.
    """
    random = {name: x for name, x in fresh.items() if x.size and (x != x.flat[0]).any()}
    by_shape = defaultdict(list)
    for name in filter(is_weight, random):
        by_shape[random[name].shape].append(name)
    copies = set()
    for name, array in random.items():
        views = [array, array[:, 0]] if array.ndim > 1 else [array]  # it may be a stack of copies
        pairs = ((view, original) for view in views for original in by_shape[view.shape])
        for view, original in () if is_weight(name) else pairs:
            if np.array_equal(view, random[original]):
                ours, theirs = name.split("/"), original.split("/")
                while len(theirs) > 2 and ours[-1:] == theirs[-1:]:
                    ours.pop(), theirs.pop()
                copies.add(("/".join(ours), "/".join(theirs)))
    return copies


def _require_fit(ours: dict[str, Any], theirs: NamedArrays, folder: RunFolder) -> None:
    for name in sorted({*ours, *theirs}):
        here = list(ours[name].shape) if name in ours else "missing"
        there = list(theirs[name].shape[1:]) if name in theirs else "missing"
        if here != there:
            raise InputError(
                f"The weights of {folder.path} do not fit this run's networks: "
                f"{name.removeprefix('state/')} is {there} there and {here} here. "
                "Give that run's options for the network, and a game with the same spaces."
            )


def _require_same_function(config: Config, source: Identity, folder: RunFolder) -> None:
    """Weights of the same shapes mean something else under another activation, say."""
    known = describe(type(config))
    names = {x for x, spec in known.items() if spec.group in _NETWORKS} - _LEAVE_THE_FUNCTION
    ours = Identifier().of(config, with_start=False)
    ours = replace(ours, options={k: x for k, x in ours.options.items() if k in names})
    is_one_class = ours.parts["method_class"] == source.parts.get("method_class")
    roles = [] if config.accept_changes else ["network", *["method"] * is_one_class]
    if unlike := [
        str(each) for each in ours.differences(source) if each.part in names or each.role in roles
    ]:
        raise InputError(
            f"The weights of {folder.path} would compute something else here: {'; '.join(unlike)}. "
            "Give that run's options for the network. For edited code, add --accept-changes."
        )


def _describe_twins(seeds: list[int], sources: list[int], folder: RunFolder) -> str | None:
    by_source = defaultdict(list)
    for seed, source in zip(seeds, sources, strict=True):
        by_source[source].append(str(seed))
    groups = [f"{', '.join(own)} from its seed {x}" for x, own in by_source.items() if len(own) > 1]
    if not groups:
        return None
    shown = textwrap.shorten("; ".join(groups), 300, placeholder=" ...")
    return f"{folder.path} has too few seeds, so these start alike: seeds {shown}."
