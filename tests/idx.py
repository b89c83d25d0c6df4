import struct

import numpy as np


def write_digits(folder):
    """Ten images to train on and ten to test. A pixel is 1 + the digit, and 100 more in a test."""
    digits = np.arange(10, dtype=np.uint8)
    for part, lightest in (("train", 1), ("t10k", 101)):
        images = struct.pack(">4I", 0x803, 10, 28, 28) + (lightest + digits).repeat(784).tobytes()
        (folder / f"{part}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, 10) + bytes(digits)
        )
    return folder
