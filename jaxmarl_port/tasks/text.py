"""A run's options say how much of a game's text it reads. If they do not say, none."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from jaxmarl_port.core.config import Config
from jaxmarl_port.options.options import changed
from jaxmarl_port.tasks.env_options import read_env_options, write_env_options
from jaxmarl_port.tasks.task import TEXT_WORDS

SomeConfig = TypeVar("SomeConfig", bound=Config)


def with_and_without_text(reading: SomeConfig, stored: Mapping[str, Any]) -> Iterator[SomeConfig]:
    """Earlier releases left all text out, and so the same command may mean such a run."""
    yield reading
    options = read_env_options(reading.as_json()["env_options"])
    if TEXT_WORDS not in read_env_options(stored.get("env_options")) and TEXT_WORDS in options:
        del options[TEXT_WORDS]
        yield changed(reading, env_options=write_env_options(options))
