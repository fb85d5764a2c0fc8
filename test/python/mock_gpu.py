"""A small framework on the mock driver, with DLPack's protocol and its C exchange API."""

import ctypes
import sys
import weakref
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_void_p, py_object

import numpy as np

driver = ctypes.CDLL("libcuda.so.1")
CUDA = 2
EXCHANGE_NAME = b"dlpack_exchange_api"  # a capsule does not keep its name alive
current_streams = {0: 0, 1: 0}


class State(ctypes.Structure):
    _names = "launches stream context synchronizations loads allocations retained_contexts"
    _fields_ = tuple((name, c_int64) for name in _names.split())


state = State.in_dll(driver, "mock_state")


class Tensor(ctypes.Structure):
    """A DLManagedTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("dtype", c_uint8 * 4),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
        ("manager_and_deleter", c_void_p * 2),
    )


def capsule(structure, name):
    make = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)
    return make(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(structure), name, None)


class Array:
    """Has the protocol only. `host` is its memory, as NumPy sees it."""

    def __init__(self, host, device):
        self.host, self.device = host, device
        extents = c_int64 * host.ndim
        self.tensor = Tensor(
            host.ctypes.data - 8,
            (CUDA, device),
            host.ndim,
            ("iuf".index(host.dtype.kind), 8 * host.itemsize, 1, 0),
            extents(*host.shape),
            extents(*(stride // host.itemsize for stride in host.strides)),
            8,
        )

    @classmethod
    def empty(cls, shape, dtype, device=0):
        size, memory = int(np.prod(shape)) * np.dtype(dtype).itemsize, c_void_p()
        assert driver.cuMemAlloc_v2(ctypes.byref(memory), c_size_t(size or 1)) == 0
        block = (c_uint8 * size).from_address(memory.value)
        weakref.finalize(block, driver.cuMemFree_v2, memory)
        return cls(np.frombuffer(block, dtype).reshape(shape), device)

    @classmethod
    def of(cls, values, device=0):
        array = cls.empty(values.shape, values.dtype, device)
        array.host[...] = values
        return array

    def __getitem__(self, index):
        return type(self)(self.host[index], self.device)

    def __dlpack_device__(self):
        return CUDA, self.device

    def __dlpack__(self, *, stream=None):
        return capsule(self.tensor, b"dltensor")

    def __array_namespace__(self):
        namespace = type(sys)("namespace")
        namespace.empty, namespace.__getattr__ = type(self).empty, lambda name: name
        return namespace


@ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_void_p)
def borrow(array, out_tensor):
    ctypes.memmove(out_tensor, ctypes.byref(array.tensor), Tensor.manager_and_deleter.offset)
    return 0


@ctypes.PYFUNCTYPE(ctypes.c_int, c_int32, c_int32, POINTER(c_void_p))
def current_stream(kind, device, out_stream):
    out_stream[0] = current_streams[device]
    return 0


_functions = [ctypes.cast(function, c_void_p) for function in (borrow, current_stream)]
_exchange = (c_void_p * 7)(1 | 3 << 32, None, None, None, None, *_functions)


class FastArray(Array):
    __dlpack_c_exchange_api__ = capsule(_exchange, EXCHANGE_NAME)
