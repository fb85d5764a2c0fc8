"""What is wrong with a kernel is reported at its Python line, wherever the source is."""

import linecache
import runpy
import textwrap

import numpy as np
import pytest

import tirx
import tirx.language as tl

HEADER = "import math, numpy as np, tirx, tirx.language as tl\n@tirx.kernel\ndef k(x, n):\n"
MARK = "«"  # Stands before the place that the error must name.

CASES = [
    ("y = «x[:4, :4] + x[:3, :4]", "the shapes (4, 4) and (3, 4) do not broadcast"),
    ("if «x[:4, 0] > 0: pass", "has no single truth value"),
    ("if n: y = 1\nx[0, 0] = «y", "only one branch of line 4 assigns it"),
    ("for i in range(n): y = i\nx[0, 0] = «y", "only the loop at line 4 assigns it"),
    ("y = tl.float16(0)\nwhile n: y = «y + x[0, 0]", "from float16 to float32"),
    ("y = x[0, :2] if n else x[0, :2]\nif n: y = x[0, :3]\n«y", "depends on the branch at line 5"),
    ("s = 0\nfor i in tl.grid(n): «s += i", "they run in parallel"),
    ("with tl.launch(): y = n\n«y", "no value leaves the tl.launch"),
    ("x[0, 0] = «y\ny = 1", "'y' is read before it is assigned"),
    ("«unknown", "name 'unknown' is not defined"),
    ("«try: pass\nfinally: pass", "cannot use 'try'"),
    ("«import os", "cannot use 'import'"),
    ("«global g", "cannot use 'global'"),
    ("x[(«y := 1), 0]", "cannot use ':='"),
    ("«x.y = 1", "cannot assign to an attribute"),
    ("«[].append(n)", "cannot change a Python list"),
    ("«with open: pass", "'with' takes tl.launch"),
    ("«print(n)", "print runs while compiling"),
    ("«math.sqrt(n)", "a compile-time constant is needed"),
    ("«min(n, 5, key=abs)", "min() of run-time values: got an unexpected keyword"),
    ("«round(x[0, 0], 2)", "round() of run-time values: too many positional"),
    ("«np.exp(x[0, :4])", "NumPy's exp takes only constants"),
    ("«tl.zeros(n)", "a compile-time constant is needed"),
    ("«tl.exp(x)", "load a tile with a subscript"),
    ("«x[0, :n]", "the length of a slice must be a constant"),
    ("«x[0]", "the size of this dimension is not a constant"),
    ("«x[0, -1]", "a negative index does not count from the end"),
    ("«x[0, 0.5]", "an integer scalar is needed"),
    ("«x[0, x[0, :4]]", "must hold integers"),
    ("«x[:1024, :1024]", "1 to 262,144 elements"),
    ("«x[0, :4].astype(tl.int8) + 300", "300 is out of range for int8"),
    ("«x[:4, :4] @ x[:4, :4].astype(tl.float16)", "a product needs one type"),
    ("«tl.load(x, (0, 0), 4, dispatch='dma')", "dispatch must be one of"),
    ("«assert x.ndim == 3, 'three axes'", "assertion failed: three axes"),
    ("if x.ndim == 2: «raise ValueError('no matrices')", "no matrices"),
    ("for i in tl.grid(n): «assert i", "a run-time assert cannot stand in a grid"),
    ("for i in tl.grid(n): «break", "'break' cannot leave a grid"),
    ("for i in range(n):\n    «for j in tl.grid(3): pass", "tl.grid cannot stand in"),
    ("«while True: pass", "this loop never ends"),
    ("for i in «tl.static_range(10**9): pass", "more than 200,000 steps"),
    ("def f(k): return «f(k - 1) if k else 0\nf(n)", "calls nest more than 32 deep"),
    ("«def f():\n    if n: return 1\nf()", "returns a value on some paths only"),
    ("«return x", "returns only arrays from tl.empty"),
    ("x[0, 0] = 'é' and «tl.program_id()", "needs a tl.grid or a tl.launch"),
    # The compiler finds these.
    (
        "y = tl.empty(9, int)\nfor i in tl.grid(int(«x[0, 0])): y[i] = 0\nreturn y",
        "must come from sizes and scalar",
    ),
    ("x[:4, :4] = «tl.dot(x[:4, :4], x[:4, :4], dispatch='wgmma')", "cannot use wgmma"),
    ("x[0, :4] = «x[0, :4].with_layout('(4) : (1@wrap)')", "expected an axis"),
    (
        "with tl.launch():\n    c = tl.Channel(depth=2)\n    with tl.role('r', warps=1): «c.wait()",
        "channel 'c' is never committed",
    ),
]


def assert_reported(error, file, marked, message):
    before, _, _ = marked.partition(MARK)
    line, start = before.count("\n") + 1, before.rpartition("\n")[2]
    head, quoted, caret, *_ = str(error).splitlines()
    assert head.startswith(f"{file}:{line}:{len(start.encode()) + 1}: error: ")
    assert message in head
    assert quoted == marked.replace(MARK, "").splitlines()[line - 1]
    assert caret == " " * len(start) + "^"


def call(kernel):
    return kernel(np.ones((8, 8), np.float32), 3)


@pytest.mark.parametrize(("body", "message"), CASES, ids=[message for _, message in CASES])
def test_errors_name_their_place(body, message, tmp_path):
    marked, path = HEADER + textwrap.indent(body, "    "), tmp_path / 'a "ü" kernel.py'
    path.write_text(marked.replace(MARK, ""))
    with pytest.raises(tirx.CompileError) as raised:
        call(runpy.run_path(str(path))["k"])
    assert_reported(raised.value, path, marked, message)


@pytest.fixture
def notebook(monkeypatch):
    """Runs a cell as IPython does: its text is in `linecache` and in no file."""
    namespace, cells = {}, []

    def run(text):
        cells.append(name := f"<cell {len(cells)}>")
        monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
        exec(compile(text, name, "exec"), namespace)
        return namespace

    return run


def test_kernels_and_helpers_in_cells(notebook):
    notebook("first, second = (lambda v: v + 1), (lambda v: v * 2)\n")
    kernel = notebook(HEADER + "    x[0, :2] = second(first(x[0, :2] * n))\n")["k"]
    kernel(x := np.ones((1, 3), np.float32), 3)
    assert x.tolist() == [[8, 8, 1]]


@pytest.mark.parametrize(
    ("product", "message"),
    [("«t @ t[0]", "two axes"), ("«tl.dot(t, t, dispatch='wgmma')", "cannot use wgmma")],
)
def test_an_error_in_a_cell_shows_the_helper_and_its_caller(notebook, product, message):
    marked = f"def square(t):\n    return {product}\n"
    notebook(marked.replace(MARK, ""))
    with pytest.raises(tirx.CompileError) as raised:
        call(notebook(HEADER + "    x[:4, :4] = square(x[:4, :4])\n")["k"])
    assert_reported(raised.value, "<cell 0>", marked, message)
    assert "<cell 1>:4:17: note: called from\n    x[:4, :4] = square(" in str(raised.value)


def test_a_race_in_a_cell_shows_its_line(notebook):
    with pytest.raises(tirx.LaunchError, match=r"(?s)race.*<cell 0>:4:26.*x\[0, :4\] = i"):
        call(notebook(HEADER + "    for i in tl.grid(2): x[0, :4] = i\n")["k"])


def test_a_finding_names_the_argument():
    @tirx.kernel
    def collide(source, target):
        for i in tl.grid(2):
            target[:4] = source[:4] + i

    with pytest.raises(tirx.LaunchError, match=r"race.* of buffer 'target'"):
        collide(np.zeros(4), np.zeros(4))


def test_a_function_without_source_is_refused():
    with pytest.raises(tirx.CompileError, match="the source of 'k' is not available"):
        exec(HEADER + "    pass", {})


def test_misuse_outside_a_kernel():
    with pytest.raises(RuntimeError, match=r"only inside a function under @tirx\.kernel"):
        tl.zeros(4)
    with pytest.raises(TypeError, match="states its own grid"):
        tirx.kernel(call)[(1,)]
    with pytest.raises(tirx.CompileError, match=r"cannot take \*args"):
        tirx.kernel(lambda *arrays: None)
