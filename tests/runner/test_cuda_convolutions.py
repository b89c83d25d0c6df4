"""The cuDNN calls of an update compiled for an H100."""

import re

import pytest

from tests.runner.test_compile_ahead import TRAIN, compiled, needs_plugin

pytestmark = [pytest.mark.slow, pytest.mark.optimised, needs_plugin]

PIXELS = "--env pong --engine device --env-options observation=grey --rollout 4 --epochs 1"
CALL = re.compile(r'= \((\w+)\[.*custom-call\((.*?)\), window=(.*?\}).*"__cudnn\$conv(\w+)"')


@pytest.mark.parametrize(("precision", "element"), [("float32", "f32"), ("bf16", "bf16")])
def test_seeds_side_by_side_use_backward_kernels_in_their_precision(precision, element, tmp_path):
    command = f"mappo {PIXELS} --seeds 2 --precision {precision}"
    _, program = compiled([*TRAIN, *command.split()], tmp_path)
    results, operands, windows, kinds = zip(*CALL.findall(program), strict=True)
    types = dict(re.findall(r"(%[\w.-]+) = (\w+)\[", program))
    names = [name.split("#")[0] for name in ", ".join(operands).split(", ")]
    assert {*results, *(types[name] for name in names if name in types)} == {element}
    assert kinds.count("BackwardFilter") == 2  # one for each layer
    assert not any("dilate" in window for window in windows)
