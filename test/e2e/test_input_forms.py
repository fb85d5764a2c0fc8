"""A program means the same however it is saved or passed, and one that is too large is refused."""

import subprocess
import sys

import numpy as np
import pytest
from harness import ROOT, assert_close, normal
from test_linalg import function
from test_programs import resources

sys.path.append(str(ROOT / "tools/bench"))

import compile_time

X, W, Y = "tensor<?x5xf32>", "tensor<5x3xf32>", "tensor<?x3xf32>"
WEIGHTS = np.arange(15, dtype=np.float32).reshape(5, 3)
BODY = f"""
  // A comment.
  %w = arith.constant dense_resource<weights> : {W}
  %r0 = linalg.matmul ins(%a, %w : {X}, {W}) outs(%b : {Y}) -> {Y} loc("model.py":3:1)"""
CLEAN = function([X, Y], [Y], BODY) + resources(weights=WEIGHTS)
ABROAD = (
    CLEAN.replace("@main", '@"größe_模型"')
    .replace("comment", "примечание")
    .replace("model.py", "模型/größe.py")
)


def test_every_form_of_a_program_gives_the_same_bits(tirx, tmp_path):
    a, b = normal("f32", (4, 5), (4, 3))
    clean = tirx.run(CLEAN, [a, b]).output
    assert_close(clean, a @ WEIGHTS + b, "f32")
    folder = tmp_path / "données 数据"
    folder.mkdir()
    np.save(folder / "à.npy", np.asfortranarray(a.astype("<f4")))
    np.save(folder / "β.npy", b.astype(">f4"))
    tirx.call("tirx-opt", tirx.file(CLEAN), "--emit-bytecode", "-o", folder / "bytecode")
    forms = [
        CLEAN.replace("\n", "\r\n").encode(),
        ABROAD.encode("utf-8-sig"),
        (folder / "bytecode").read_bytes(),
    ]
    path, result = folder / "модель.mlir", folder / "résultat.npy"
    flags = [f"--arch={tirx.arch}", f"--device={tirx.device}", f"--output={result}"]
    flags += [f"--input={folder / name}" for name in ("à.npy", "β.npy")]
    for form in forms:
        path.write_bytes(form)
        for name in (path, "-"):
            subprocess.run([tirx.binaries / "tirx-run", name, *flags], input=form, check=True)
            np.testing.assert_array_equal(np.load(result), clean)
            result.unlink()


def test_names_outside_ascii_pass_the_assembler(tirx, tmp_path):
    path = tmp_path / "模型.mlir"
    path.write_text(ABROAD, encoding="utf-8")
    plan = tirx.call("tirx-run", tirx.emit(path, "cubin"), "--print-plan").stdout
    assert 'entry "größe_模型"' in plan


def tensor(*shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}f32>"


def doubling(*shape):
    x = tensor(*shape)
    return function([x], [x], f"%r0 = arith.addf %a, %a : {x}")


def nested_calls(depth, width):
    x = tensor(4)
    lines = [doubling(4).replace("@main", "private @f0")]
    for level in range(1, depth + 1):
        calls = [f"%r{width} = math.absf %a : {x}"]
        calls += [f"%r{i} = call @f{level - 1}(%r{i + 1}) : ({x}) -> {x}" for i in range(width)][
            ::-1
        ]
        lines.append(function([x], [x], "\n".join(calls)))
        if level < depth:
            lines[-1] = lines[-1].replace("@main", f"private @f{level}")
    return "\n".join(lines)


def many_operands(count):
    x = tensor(4)
    scalars = ", ".join(f"%x{i}: f32" for i in range(count))
    inputs = f"{', '.join(['%a'] * (count - 1))} : {', '.join([x] * (count - 1))}"
    body = f"%r0 = linalg.map ins({inputs}) outs(%a : {x}) ({scalars}) {{ linalg.yield %x0 : f32 }}"
    return function([x], [x], body)


def test_programs_at_the_limits_run(tirx):
    shape = (2, 3, 2, 1, 2, 3, 2, 5)
    x, turned = tensor(*shape), tensor(*shape[::-1])
    body = f"""%room = tensor.empty() : {turned}
      %r0 = linalg.transpose ins(%a : {x}) outs(%room : {turned})
          permutation = [7, 6, 5, 4, 3, 2, 1, 0]"""
    a, b = normal("f32", shape, (4,))
    np.testing.assert_array_equal(tirx.run(function([x], [turned], body), [a]).output, a.T)
    np.testing.assert_array_equal(tirx.run(nested_calls(64, 1), [b]).output, 2 * abs(b))
    np.testing.assert_array_equal(tirx.run(many_operands(100), [b]).output, b)


REFUSED = {
    "rank 9, and the limit is 8": lambda: doubling(*[2] * 9),
    "longer than 1024 characters": lambda: doubling(*[1] * 100_000),
    "at most 2^48 elements": lambda: doubling(2**40, 2**40),
    "at most 2^31 - 1 tiles": lambda: doubling(2**48),
    "calls may nest at most 64 deep": lambda: nested_calls(65, 1),
    "at most 1000000 ops": lambda: nested_calls(40, 2),
    "101 operands, and the limit is 100": lambda: many_operands(101),
    "longer than 16384": lambda: f"#map = affine_map<(i) -> (i{' floordiv 2 * 3' * 50_000})>",
    "only in comments and between quotes": lambda: CLEAN.replace("%w", "%größe"),
    "save the file as UTF-8": lambda: CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_past_a_limit_is_refused_at_once(request, message):
    source = REFUSED[message]()
    done = subprocess.run(
        [f"{request.config.getoption('--build')}/bin/tirx-opt", "--emit=ptx"],
        input=source.encode() if isinstance(source, str) else source,
        capture_output=True,
        timeout=20,
        check=False,
    )
    assert done.returncode == 1
    assert done.stderr.startswith(b"<stdin>:")
    assert message.encode() in done.stderr


@pytest.mark.parametrize("program", compile_time.PROGRAMS)
def test_the_frontend_s_cost_grows_with_the_ops_and_no_faster(request, program):
    """Quadratic growth would make six times the ops cost 36 times as much."""
    build = request.config.rootpath / request.config.getoption("--build")
    small, large = (
        compile_time.measure(build, compile_time.PROGRAMS[program](ops), "sm_100a", "tile")
        for ops in (400, 2400)
    )
    assert large.cpu_seconds < 18 * small.cpu_seconds
    assert large.peak_mib < 2 * small.peak_mib
