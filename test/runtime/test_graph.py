"""A program of several kernels with large weights, through the C API and in a CUDA graph."""

import ctypes
import subprocess
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import partial

import numpy as np
import pytest
from built_package import BUILD
from harness import assert_close

from tirx import LaunchError, _runtime
from tirx._runtime import Executable, Image, View

WIDTH = 256
CAPTURE_GLOBAL, STREAM_NON_BLOCKING = 0, 1


class Model:
    """Two layers on a dynamic batch. The first's weights are a resource, the second's dense."""

    def __init__(self, device, hidden, stage):
        random = np.random.default_rng(0)
        self.up = random.normal(0, WIDTH**-0.5, (WIDTH, hidden)).astype("f2")
        self.down = random.normal(0, hidden**-0.5, (hidden, WIDTH)).astype("f2")
        x, h = f"tensor<?x{WIDTH}xf16>", f"tensor<?x{hidden}xf16>"
        up, down = f"tensor<{WIDTH}x{hidden}xf16>", f"tensor<{hidden}x{WIDTH}xf16>"
        source = f"""
          func.func @main(%x: {x}) -> {x} {{
            %up = arith.constant dense_resource<up> : {up}
            %down = arith.constant dense<"0x{self.down.tobytes().hex()}"> : {down}
            %c0 = arith.constant 0 : index
            %zero = arith.constant 0.0 : f16
            %batch = tensor.dim %x, %c0 : {x}
            %zeros = tensor.splat %zero[%batch] : {h}
            %wide = linalg.matmul ins(%x, %up : {x}, {up}) outs(%zeros : {h}) -> {h}
            %bent = math.tanh %wide : {h}
            %y = linalg.matmul ins(%bent, %down : {h}, {down}) outs(%x : {x}) -> {x}
            return %y : {x}
          }}
          {{-# dialect_resources: {{builtin: {{up: "0x02000000{self.up.tobytes().hex()}"}}}} #-}}"""
        command = [BUILD / "bin/tirx-opt", "--arch=sm_90a", f"--emit={stage}"]
        image = subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True)
        self.device, self.executable = device, Executable(Image(image.stdout), device)

    def bind(self, batch, stream):
        self.x, self.y = (
            View(self.device.allocate(2 * batch * WIDTH), "f16", (batch, WIDTH), (WIDTH, 1))
            for _ in range(2)
        )
        size = self.executable.workspace_size([self.x])
        workspace = self.device.allocate(size)
        return partial(self.executable.launch, [self.x], [self.y], workspace, size, stream)

    def check(self, launch, seed, stream):
        x = np.random.default_rng(seed).standard_normal(self.x.shape).astype("f2")
        y = np.empty_like(x)
        self.device.write(self.x.address, x.ctypes.data, x.nbytes)
        self.device.synchronize(None)
        launch()
        self.device.synchronize(stream)
        self.device.read(self.y.address, y.ctypes.data, y.nbytes)
        x = x.astype("f4")
        assert_close(y, x + np.tanh(x @ self.up.astype("f4")) @ self.down.astype("f4"), "f16")


def test_one_executable_serves_every_batch_and_many_launches():
    model = Model(_runtime.simulator(seed=0, sms=0), 128, "ptx")
    for batch in (1, 130):
        launch = model.bind(batch, None)
        for seed in range(2):
            model.check(launch, seed, None)


@pytest.fixture
def cuda():
    """Calls the driver, in the context of GPU 0."""
    try:
        arch = _runtime.gpu(0).arch
    except LaunchError as error:
        pytest.skip(f"there is no GPU: {error}")
    if arch != "sm_90a":
        pytest.skip("there is no Hopper GPU")
    driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()

    def call(name, *arguments):
        status = getattr(driver, name)(*arguments)
        assert status == 0, name

    call("cuDevicePrimaryCtxRetain", byref(context), c_int(0))
    call("cuCtxSetCurrent", context)
    return call


def test_a_cuda_graph_replays_a_program_with_32_mib_of_weights(cuda):
    model, stream = Model(_runtime.gpu(0), 32768, "cubin"), c_void_p()
    cuda("cuStreamCreate", byref(stream), STREAM_NON_BLOCKING)
    for batch in (300, 1):
        launch = model.bind(batch, stream.value)
        graph, instance, nodes = c_void_p(), c_void_p(), c_size_t()
        cuda("cuStreamBeginCapture_v2", stream, CAPTURE_GLOBAL)
        launch()
        cuda("cuStreamEndCapture", stream, byref(graph))
        cuda("cuGraphGetNodes", graph, None, byref(nodes))
        assert nodes.value >= 2
        cuda("cuGraphInstantiateWithFlags", byref(instance), graph, c_uint64(0))
        for seed in range(2):
            model.check(partial(cuda, "cuGraphLaunch", instance, stream), seed, stream.value)
        model.check(launch, 2, stream.value)
