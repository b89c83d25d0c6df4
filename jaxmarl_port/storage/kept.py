"""kept/: the weights that --keep asks for, as checkpoints without the rest of the state."""

from pathlib import Path

from jaxmarl_envs.errors import InputError
from jaxmarl_port.core.keep import Choice
from jaxmarl_port.storage.checkpoint import (
    FILE_NAME,
    Checkpoint,
    Checkpoints,
    DamagedCheckpointError,
    file_name,
    read_checkpoint,
    write_checkpoint,
)
from jaxmarl_port.storage.folder import RunFolder
from jaxmarl_port.storage.trees import NamedArrays

PARAMS = "state/params"  # how the names of a checkpoint's weights begin
_SHOWN = 8  # updates in a message


def save_kept(folder: RunFolder, update: int, weights: NamedArrays, is_best: bool = False) -> None:
    """`weights` has the arrays under `PARAMS`, and `update` and `failed`, each [trials, ...]."""
    folder.kept.mkdir(exist_ok=True)
    path = folder.kept / _name_of("best" if is_best else update)
    write_checkpoint(path, Checkpoint(update, weights, "", 0.0, 0.0))


def kept_updates(folder: RunFolder) -> list[int]:
    return _updates_in(folder.kept)


def load_chosen(folder: RunFolder, choice: Choice) -> Checkpoint:
    """An update may be a kept one, or that of either of the last two checkpoints."""
    if choice == "last":
        latest = Checkpoints(folder.checkpoints).load_latest()
        if latest is None:
            raise InputError(
                f"{folder.path} has no checkpoint. Let it train, or restore its checkpoints."
            )
        return latest
    for path in (folder.kept / _name_of(choice), folder.checkpoints / _name_of(choice)):
        if path.is_file():
            try:
                return read_checkpoint(path)
            except DamagedCheckpointError:
                raise InputError(f"{path} is damaged. Restore it, or choose another.") from None
    if choice == "best":
        raise InputError(
            f"{folder.path} has not kept its best weights. Train with --keep best, or choose last."
        )
    held = list(map(str, sorted({*kept_updates(folder), *_updates_in(folder.checkpoints)})))
    shown = held if len(held) <= _SHOWN else [*held[: _SHOWN - 2], "...", held[-1]]
    raise InputError(
        f"{folder.path} has no weights of update {choice}. Choose from: {', '.join(shown)}. "
        "To have more, train with --keep N."
    )


def _name_of(choice: Choice) -> str:
    return "best.safetensors" if choice == "best" else file_name(int(choice))


def _updates_in(folder: Path) -> list[int]:
    names = (FILE_NAME.fullmatch(path.name) for path in folder.glob("update_*"))
    return sorted(int(found[1]) for found in names if found)
