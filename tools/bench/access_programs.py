"""Small kernels with known habits of access, good and bad, to hold the report against counters."""

from dataclasses import dataclass
from pathlib import Path

from attention_program import Attention
from layers import Layer
from programs import Matmul

CTAS, THREADS, TILE = 64, 128, 64


@dataclass(frozen=True)
class Case:
    """A program with static sizes. `shapes` are those of its arguments, and last of its result."""

    name: str
    source: str
    element: str
    shapes: list[list[int]]
    schedule: str = ""


def matmul_case(matmul: Matmul, schedule: str = "") -> Case:
    shapes = [[matmul.m, matmul.k], [matmul.k, matmul.n], [matmul.m, matmul.n]]
    name = f"matmul {matmul} {matmul.element} {schedule}".strip()
    return Case(name, matmul.source(), matmul.element, shapes, schedule)


def layer_case(layer: Layer) -> Case:
    return Case(str(layer), layer.source(), layer.element, layer.shapes())


def attention_case(attention: Attention) -> Case:
    shapes = [[attention.heads, attention.length, attention.head_size]] * 4
    return Case(f"attention {attention}", attention.source(), attention.element, shapes)


def strided(global_stride: int, shared_stride: int, offset: int = 0, element: str = "f32") -> Case:
    """Each thread moves one element through shared memory, at these distances from the next."""
    size = CTAS * THREADS * global_stride + offset
    vector = f"memref<{size}x{element}>"
    buffer = f"memref<{THREADS * shared_stride}x{element}, #tile.space<shared>>"
    source = f"""\
func.func @strided(%x: {vector}) -> {vector} {{
  %ctas = arith.constant {CTAS} : index
  %threads = arith.constant {THREADS} : index
  %last = arith.constant {THREADS - 1} : index
  %global_stride = arith.constant {global_stride} : index
  %shared_stride = arith.constant {shared_stride} : index
  %offset = arith.constant {offset} : index
  %y = tile.result() : {vector}
  tile.launch "strided" grid %ctas warps {THREADS // 32} {{
    %buffer = tile.alloc : {buffer}
    %cta = tile.program_id
    %first = arith.muli %cta, %threads : index
    tile.per_thread {{
      %thread = tile.thread_id
      %number = arith.addi %first, %thread : index
      %spread = arith.muli %number, %global_stride : index
      %from = arith.addi %spread, %offset : index
      %to = arith.muli %thread, %shared_stride : index
      %value = memref.load %x[%from] : {vector}
      memref.store %value, %buffer[%to] : {buffer}
    }}
    tile.per_thread {{
      %thread = tile.thread_id
      %mirror = arith.subi %last, %thread : index
      %from = arith.muli %mirror, %shared_stride : index
      %number = arith.addi %first, %thread : index
      %to = arith.muli %number, %global_stride : index
      %value = memref.load %buffer[%from] : {buffer}
      memref.store %value, %y[%to] : {vector}
    }}
  }}
  return %y : {vector}
}}
"""
    name = f"{element} strides {global_stride}, {shared_stride}" + f" offset {offset}" * bool(
        offset
    )
    return Case(name, source, element, [[size], [size]])


def staged(name: str, registers: str, shared: str) -> Case:
    """Loads coalesced tiles, and reads them back from shared memory and stores them as told."""
    matrix = f"memref<{CTAS * TILE}x{TILE}xf32>"
    buffer = f"memref<{TILE}x{TILE}xf32, #layout.tile<{shared}>, #tile.space<shared>>"
    loaded, read = f"tensor<{TILE}x{TILE}xf32>", f"tensor<{TILE}x{TILE}xf32, #registers>"
    source = f"""\
#registers = #layout.tile<{registers}>
func.func @staged(%x: {matrix}) -> {matrix} {{
  %c0 = arith.constant 0 : index
  %ctas = arith.constant {CTAS} : index
  %rows = arith.constant {TILE} : index
  %y = tile.result() : {matrix}
  tile.launch "staged" grid %ctas warps {THREADS // 32} {{
    %buffer = tile.alloc : {buffer}
    %cta = tile.program_id
    %row = arith.muli %cta, %rows : index
    %loaded = tile.load %x[%row, %c0] : {matrix} -> {loaded}
    tile.write %loaded, %buffer : {loaded}, {buffer}
    %read = tile.read %buffer : {buffer} -> {read}
    tile.store %read, %y[%row, %c0] : {read}, {matrix}
  }}
  return %y : {matrix}
}}
"""
    return Case(name, source, "f32", [[CTAS * TILE, TILE]] * 2)


ROW_MAJOR, PADDED = "(64, 64) : (64@mem, 1@mem)", "(64, 64) : (65@mem, 1@mem)"
ROW_EACH = "(2, 32, 2, 32) : (2@warp, 1@lane, 1@warp, 1@reg)"
PAIRS = "(4, 2, 8, 8, 4, 2) : (1@warp, 16@reg, 4@lane, 2@reg, 1@lane, 1@reg)"


def transpose_cases() -> list[Case]:
    """The slow and the fast kernel of docs/guide.md."""
    slow = (Path(__file__).parents[2] / "examples/guide/transpose.mlir").read_text()
    sources = {"transpose": slow, "transpose, padded": slow.replace(ROW_MAJOR, PADDED)}
    return [Case(name, source, "f32", [[8192, 8192]] * 2) for name, source in sources.items()]


def access_cases() -> list[Case]:
    return [
        strided(1, 1),
        strided(2, 2),
        strided(3, 12),
        strided(32, 32),
        strided(1, 33, offset=1),
        strided(5, 8, element="bf16"),
        staged("a row in each lane", ROW_EACH, ROW_MAJOR),
        staged("a row in each lane, swizzled", ROW_EACH, ROW_MAJOR + " swizzle (3, 2, 4)"),
        staged("a row in each lane, padded", ROW_EACH, PADDED),
        staged("pairs, as in an accumulator", PAIRS, ROW_MAJOR),
        staged("pairs, column-major", PAIRS, "(64, 64) : (1@mem, 64@mem)"),
        matmul_case(Matmul(512, 512, 256)),
        matmul_case(Matmul(512, 512, 256), "copy=sync"),
        matmul_case(Matmul(250, 251, 253)),
        matmul_case(Matmul(250, 252, 252)),
        matmul_case(Matmul(256, 256, 256, "f32")),
        layer_case(Layer("softmax", (256, 1001), "f32")),
        layer_case(Layer("layernorm", (256, 4096), "bf16")),
        layer_case(Layer("column_sum", (2048, 1000), "bf16")),
    ]
