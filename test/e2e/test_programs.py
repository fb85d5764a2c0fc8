"""Programs of many kernels: their constants, their workspace, and kernels that repeat."""

import re

import numpy as np
import pytest
from harness import JAX, assert_close, kernel_text, normal
from test_linalg import function


def plan_of(tirx, source):
    return tirx.call("tirx-run", tirx.emit(source, "ptx"), "--print-plan").stdout


def resources(**arrays):
    blobs = ", ".join(f'{name}: "0x08000000{x.tobytes().hex()}"' for name, x in arrays.items())
    return f"\n{{-# dialect_resources: {{builtin: {{{blobs}}}}} #-}}"


def test_constants_of_every_form(tirx):
    x, flags = "tensor<2x3xi16>", "tensor<2x3xi1>"
    body = f"""
      %listed = arith.constant dense<[[1, -2, 3], [4, 0, 0]]> : {x}
      %blob = arith.constant dense_resource<blob> : {x}
      %mask = arith.constant dense<[[true, false, true], [false, false, true]]> : {flags}
      %global = ml_program.global_load_const @table : {x}
      %sum = arith.addi %a, %global : {x}
      %r0 = arith.select %mask, %sum, %blob : {flags}, {x}
      %r1 = tensor.extract_slice %listed[0, 1] [2, 2] [1, 1] : {x} to tensor<2x2xi16>"""
    a, blob = np.full((2, 3), 100), np.arange(6, dtype=np.int16).reshape(2, 3)
    table = f"ml_program.global private @table(dense<[[7, 8, 9], [1, 2, 3]]> : {x}) : {x}\n"
    source = table + function([x], [x, "tensor<2x2xi16>"], body) + resources(blob=blob)
    run = tirx.run(source, [a], outputs=2)
    assert run.outputs[0].tolist() == [[107, 1, 109], [3, 4, 103]]
    assert run.outputs[1].tolist() == [[-2, 3], [0, 0]]


def linear_layer(weights, form):
    x, y, w = "tensor<?x256xf16>", "tensor<?x512xf16>", "tensor<256x512xf16>"
    value = f'dense<"0x{weights.tobytes().hex()}">' if form == "dense" else "dense_resource<w>"
    body = f"""
      %w = arith.constant {value} : {w}
      %r0 = linalg.matmul ins(%a, %w : {x}, {w}) outs(%b : {y}) -> {y}"""
    return function([x, y], [y], body) + (resources(w=weights) if form == "resource" else "")


@pytest.mark.parametrize("form", ["dense", "resource"])
def test_large_weights_follow_the_code_as_they_are(tirx, form):
    a, b, w = normal("f16", (5, 256), (5, 512), (256, 512))
    source = linear_layer(w.astype("f2"), form)
    assert_close(tirx.run(source, [a, b]).output, a @ w + b, "f16")
    image = tirx.emit(source, "ptx").read_bytes()
    code, attached = image.split(b"\0", 1)
    assert b"tirx_data" not in code
    assert attached.startswith(w.astype("f2").tobytes())
    assert tirx.emit(tirx.emit(source, "tile"), "ptx").read_bytes().endswith(attached)


def test_missing_and_damaged_weights_are_explained(tirx, tmp_path):
    (w,) = normal("f16", (256, 512))
    elided = linear_layer(w.astype("f2"), "elided")
    assert "export the program with its weights" in tirx.refusal(elided)
    image = tirx.emit(linear_layer(w.astype("f2"), "resource"), "ptx").read_bytes()
    code = image.split(b"\0")[0]
    for damaged, message in [
        (code, "the file is truncated"),
        (code + image[-1000:], "the constants after the code are damaged"),
        (image[:-16] + b"\2" + image[-15:], "the constants have version 2"),
    ]:
        (tmp_path / "damaged.ptx").write_bytes(damaged)
        done = tirx.call("tirx-run", tmp_path / "damaged.ptx")
        assert done.returncode == 1
        assert message in done.stderr


def stack(depth):
    """Products in a row, with a skip connection from the first to the end."""
    x, w = "tensor<?x32xf32>", "tensor<32x32xf32>"
    lines = [f"%v0 = linalg.matmul ins(%a, %b : {x}, {w}) outs(%a : {x}) -> {x}"]
    for i in range(depth):
        lines.append(
            f"%v{i + 1} = linalg.matmul ins(%v{i}, %b : {x}, {w}) outs(%v{i} : {x}) -> {x}"
        )
    return function([x, w], [x], "\n".join([*lines, f"%r0 = arith.subf %v{depth}, %v0 : {x}"]))


def test_layers_share_their_kernel_and_take_turns_in_the_workspace(tirx):
    shallow, deep = plan_of(tirx, stack(4)), plan_of(tirx, stack(12))
    for statement in (r"^kernel ", r" = workspace "):
        count = len(re.findall(statement, deep, re.MULTILINE))
        assert count == len(re.findall(statement, shallow, re.MULTILINE))
    assert deep.count(" = workspace ") == 3
    for batch in (0, 1, 70):
        a, b = normal("f32", (batch, 32), (32, 32))
        step = np.eye(32) + b / 16
        run = tirx.run(stack(12), [a, b / 16])
        assert len(run.kernels) == (13 if batch else 0)
        assert_close(run.output, a @ np.linalg.matrix_power(step, 13) - a @ step, "f32")


def test_only_programs_of_several_kernels_have_dependent_launches(tirx):
    (w,) = normal("f16", (256, 512))
    variants = linear_layer(w.astype("f2"), "dense")
    assert plan_of(tirx, variants).count("launch ") > 1
    assert plan_of(tirx, variants).startswith("tirx-plan 2")
    assert "griddepcontrol" not in tirx.emit(variants, "nvvm").read_text()
    plan = plan_of(tirx, stack(2))
    assert plan.startswith("tirx-plan 3")
    assert plan.count(" waits\n") == plan.count("\nkernel ")


def test_a_dependent_kernel_sets_up_its_barriers_before_it_waits(tirx):
    ptx = tirx.emit(JAX / "swiglu_mlp.mlir", "ptx").read_text()
    kernel = kernel_text(ptx, "main_1")
    setup, work = kernel.split("griddepcontrol.wait")
    for instruction in ("mbarrier.init", "prefetch.tensormap"):
        assert instruction in setup
        assert instruction not in work


def test_a_dependent_kernel_that_does_not_wait_is_a_race(tirx, tmp_path):
    program, plan = tmp_path / "hasty.ptx", tmp_path / "serial.plan"
    program.write_text(tirx.emit(stack(2), "ptx").read_text().replace("griddepcontrol.wait;", ""))
    done = tirx.call("tirx-run", program, "--device=sim")
    assert done.returncode == 1
    assert "no griddepcontrol.wait lies between them" in done.stderr
    # As compiled before there were dependent launches.
    plan.write_text(plan_of(tirx, stack(2)).replace(" waits", "").replace("plan 3", "plan 1"))
    assert tirx.call("tirx-run", program, "--device=sim", "--plan", plan).returncode == 0


def test_a_place_in_the_workspace_fits_its_largest_buffer(tirx):
    x = "tensor<?x?xf32>"
    body = f"""
      %p = linalg.matmul ins(%a, %b : {x}, {x}) outs(%c : {x}) -> {x}
      %q = linalg.matmul ins(%p, %a : {x}, {x}) outs(%a : {x}) -> {x}
      %s = linalg.matmul ins(%b, %q : {x}, {x}) outs(%d : {x}) -> {x}
      %r0 = linalg.matmul ins(%s, %b : {x}, {x}) outs(%b : {x}) -> {x}"""
    source = function([x] * 4, [x], body)
    assert plan_of(tirx, source).count(" = workspace ") == 2
    for m, n in [(3, 50), (50, 3)]:
        a, b, c, d = normal("f32", (m, n), (n, m), (m, m), (n, n))
        expected = (b @ ((a @ b + c) @ a + a) + d) @ b + b
        assert_close(tirx.run(source, [a, b, c, d]).output, expected, "f32")
