"""Running out of memory, which libraries report in several forms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_OUT_OF_MEMORY = re.compile(r"RESOURCE_EXHAUSTED|Out of memory|bad_alloc|can't start new thread")


def is_out_of_memory(error: BaseException) -> bool:
    """Python and NumPy raise MemoryError. XLA only says so in its message."""
    is_worded = isinstance(error, RuntimeError | ValueError) and _OUT_OF_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(is_worded)


@contextmanager
def advising_on_memory(advice: str) -> Iterator[None]:
    """Adds `advice` to such an error as a note, which is all that a command shows."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            error.add_note(advice)
        raise
