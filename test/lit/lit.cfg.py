# ruff: noqa: F821 - lit provides `config`
"""lit's configuration. In RUN lines, %root is the repository and %python is lit's interpreter."""

import os
import sys

import lit.formats

config.name = "tirx"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.tirx_binary_dir, "test", "lit")

config.substitutions.append(("%root", config.tirx_source_dir))
config.substitutions.append(("%python", sys.executable))

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.tirx_binary_dir, "bin"),
        config.llvm_tools_dir,
        # conda-forge keeps FileCheck here.
        os.path.join(config.llvm_tools_dir, os.pardir, "libexec", "llvm"),
        os.environ.get("PATH", ""),
    ]
)
for name in ("TIRX_PTXAS", "TIRX_NVDISASM", "TIRX_LIBDEVICE", "CUDA_HOME", "CUDA_PATH"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

# glibc then overwrites freed memory. That shows uses of erased IR, which happen inside MLIR's
# uninstrumented code, where sanitizers do not look.
config.environment["MALLOC_PERTURB_"] = "165"
