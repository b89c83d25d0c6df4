"""Text as people save it."""

import codecs


def decode_text(raw: bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, with every line end made a line feed."""
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")
