"""Text as people save it."""

import io
from json import detect_encoding


def decode_text(raw: bytes) -> str:
    """UTF-8, 16 or 32, with or without a byte-order mark. Every line end becomes a line feed."""
    return io.TextIOWrapper(io.BytesIO(raw), detect_encoding(raw)).read()
