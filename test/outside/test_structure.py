"""tirx's large sm_100a GEMM beside that of tirx-kernels. Nothing here is timed.

`pytest test/outside/test_structure.py -s` prints the figures.
"""

import re
import subprocess

from contractions import Contraction
from launches import call, toolkit_program
from sass import instructions_per_step
from tvm_kernels import cuda_source, cuda_to_ptx, library_module

SIZE = 8192
ROWS_OF_A_CTA, BYTES = 128, 2


def figures_of_tirx_kernels(folder):
    module = library_module("gemm.fp16_bf16_gemm")
    (folder / "peer.ptx").write_text(
        cuda_to_ptx(cuda_source(module.get_kernel("bf16", SIZE, SIZE, SIZE)))
    )
    # The level of register usage is the one that TVM asks for.
    flags = ["-arch=sm_100a", "--register-usage-level=10", "peer.ptx", "-o", "peer.cubin"]
    subprocess.run([toolkit_program("ptxas"), *flags], cwd=folder, check=True)
    command = [toolkit_program("nvdisasm"), "-c", folder / "peer.cubin"]
    config = module._cfg_for(SIZE)
    rows, columns = ROWS_OF_A_CTA * (1 if config["overlap_epilogue"] else 2), config["cta_n"]
    return {
        "depth": config["pipe_depth"] * config["cta_k"],
        "reuse": rows * columns / (BYTES * (rows + columns / 2)),  # Each CTA loads half of B.
        **instructions_per_step(subprocess.check_output(command, text=True), "gemm_kernel"),
    }


def figures_of_tirx(folder):
    source = folder / "gemm.mlir"
    source.write_text(Contraction("mk,nk->mn", sizes=dict.fromkeys("mnk", SIZE)).on_tensors())
    sass = call("tirx-opt", source, "--arch=sm_100a", "--emit=sass")
    assert (sass.returncode, sass.stderr) == (0, "")  # A spill would be a warning.
    plan = call("tirx-run", source, "--arch=sm_100a", "--device=sim", "--print-plan").stdout
    rings = re.findall(r'^shared main_0 "arg[01]" \d+ (\d+) slot (\d+)', plan, re.MULTILINE)
    (a_bytes, a_slot), (_, b_slot) = ([int(size) for size in ring] for ring in rings)
    columns = re.search(r'^tmem main_0 "\w+" \d+ (\d+)(?: slot (\d+))?', plan, re.MULTILINE)
    step = int(re.search(r"%arg0\.address .* box \[\d+ (\d+)\]", plan)[1])
    return {
        "depth": a_bytes // a_slot * step,
        "reuse": ROWS_OF_A_CTA * int(columns[2] or columns[1]) * step / (a_slot + b_slot),
        **instructions_per_step(sass.stdout, "main_0"),
    }


def test_the_default_gemm_is_as_deep_and_lean_as_its_peer(tmp_path):
    """Depth is in elements of K, and reuse in multiply-adds for each byte that a CTA loads."""
    ours, theirs = figures_of_tirx(tmp_path), figures_of_tirx_kernels(tmp_path)
    print(f"\ntirx: {ours}\ntirx-kernels: {theirs}")
    assert ours["depth"] >= theirs["depth"]
    assert ours["reuse"] >= theirs["reuse"]
    assert ours["load"] <= 1.1 * theirs["load"]
    assert ours["mma"] <= 1.1 * theirs["mma"]
