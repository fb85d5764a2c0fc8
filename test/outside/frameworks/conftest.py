"""Programs that JAX and torch-mlir export while the tests run, in the simulator.

They have an environment of their own, because PyTorch pins other versions of Triton and of NVIDIA's
packages than the tests in the folder above.
"""
