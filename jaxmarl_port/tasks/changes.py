"""A stored run, set to play otherwise than it was evaluated in training."""

from dataclasses import replace
from typing import Any, cast

from jaxmarl_envs.errors import InputError, suggest
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.option import ENVIRONMENT
from jaxmarl_port.options.options import changed, describe
from jaxmarl_port.storage.stored import StoredRun
from jaxmarl_port.storage.trees import MisfitError
from jaxmarl_port.tasks.env_options import read_env_options, write_env_options
from jaxmarl_port.tasks.options import GameOptions, TaskOptions
from jaxmarl_port.tasks.sides import sides_of_game, write_sides
from jaxmarl_port.tasks.task import Task


def playing_with(
    run: StoredRun, greedy: bool | None, env_options: str | None, engine: str | None = None
) -> StoredRun:
    """`env_options` are laid over the run's own. None leaves any of them as it was."""
    config, known = run.config, describe(type(run.config))
    changes: dict[str, Any] = {}
    if greedy is not None and "greedy" in known:
        changes["greedy"] = greedy
    elif greedy is False:
        raise InputError(f"A {config.method} run has only one way to play. Leave out --no-greedy.")
    if engine is not None and "engine" in known:
        changes["engine"] = engine
    elif engine is not None:
        raise InputError(f"A {config.method} run has only one engine. Leave out --engine.")
    # A method for few games may have their options as its own.
    own = [
        name for name, spec in known.items() if spec.group == ENVIRONMENT and not spec.names_code
    ]
    asked = read_env_options(env_options)
    if asked and isinstance(config, GameOptions):
        options = config.game_options | config.game_parameters.read(env_options)
        changes["env_options"] = write_env_options(options)
    elif asked and not own:
        config.refuse_choices({"env_options": asked})
    else:
        for name in asked.keys() - set(own):
            raise InputError(f"This run's game has no option {name}. {suggest(name, own)}")
        changes |= asked
    if not changes:
        return run
    other = changed(config, **changes)
    if asked and isinstance(config, TaskOptions) and config.sides:
        other = changed(other, sides=_sides_in(cast(TaskOptions, other).task, config))
    run = replace(run, config=other)
    try:
        run.all_params()
    except MisfitError as error:
        if not asked:
            raise
        raise InputError(
            f"The weights that act do not fit the game with {env_options}: {error.finding}. "
            + _explain_misfit(config, other)
        ) from None
    return run


def _explain_misfit(config: Config, other: Config) -> str:
    general = "Change only options that keep the sizes of observations and actions."
    if not (isinstance(config, GameOptions) and isinstance(other, GameOptions)):
        return general
    was, now = config.task.spec, other.task.spec
    if was.n_agents == now.n_agents:
        return general
    causes = []
    if not getattr(config, "share_params", True):
        causes.append("each agent has weights of its own")
    elif getattr(config, "agent_id", False):
        causes.append("each agent is told its number, unless you train with --no-agent-id")
    elif config.method == "dial":
        causes.append("each agent of DIAL is told its number")
    if was.action_space != now.action_space:
        causes.append("the game's actions change with the number of agents")
    shape = now.observation_space.shape
    may_be_sets = shape is None or len(shape) == 2  # which attention reads at any size
    if was.observation_space != now.observation_space and not (causes and may_be_sets):
        causes.append("the game's observations change with the number of agents")
    why = f": {'; '.join(causes)}" if causes else ""
    return f"They were trained for {was.n_agents} agents, and cannot play {now.n_agents}{why}."


def facing_opponents(run: StoredRun) -> StoredRun:
    """With the sides that a match would give it, also if it has stored none."""
    config = run.config
    if not isinstance(config, TaskOptions) or config.task.can_play_opponent:
        return run
    return replace(run, config=changed(config, sides=write_sides(config.sides_for_meeting)))


def _sides_in(task: Task, config: TaskOptions) -> str | None:
    """The run's own, unless the game of `task` has other agents, or declares other sides."""
    was, now = config.task.spec, task.spec
    if (now.n_agents, now.sides) == (was.n_agents, was.sides):
        return config.sides
    if not (config.spec.has_rivals or (now.has_rivals and not was.has_rivals)):
        return write_sides((0,) * now.n_agents)
    if sides := sides_of_game(task):
        return write_sides(sides)
    raise InputError(
        f"This run's sides, {config.sides}, are not those of {task.name} with {task.options}, "
        "and random play does not tell which are. Keep its agents as they were."
    )
