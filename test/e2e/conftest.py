"""Options and fixtures of the end-to-end tests.

By default they run both targets in the simulator. On a Hopper machine:

    pytest test/e2e --device=cuda --build=DIR -n 8 [--memcheck]
"""

from pathlib import Path

import pytest
from harness import ROOT, Tools
from run_server import RunServer


def pytest_addoption(parser):
    group = parser.getgroup("tirx")
    group.addoption("--build", default=str(ROOT / "build"), help="the build folder, with bin/")
    group.addoption("--device", default="sim", choices=["sim", "cuda"], help="where kernels run")
    group.addoption("--arch", action="append", help="default: both, or sm_90a with --device cuda")
    group.addoption(
        "--memcheck",
        nargs="?",
        const="compute-sanitizer",
        metavar="PROGRAM",
        help="run every kernel under compute-sanitizer's memcheck",
    )
    group.addoption(
        "--random-programs",
        default="0:12",
        metavar="FIRST:END",
        help="the seeds of the generated programs",
    )
    group.addoption(
        "--random-schedules",
        default="0:20",
        metavar="FIRST:END",
        help="the seeds of the generated contractions and their schedules",
    )
    group.addoption(
        "--random-attentions",
        default="0:1",
        metavar="FIRST:END",
        help="the seeds of the generated attention programs",
    )


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    if "arch" in metafunc.fixturenames:
        default = ["sm_90a"] if option("--device") == "cuda" else ["sm_100a", "sm_90a"]
        metafunc.parametrize("arch", option("--arch") or default, scope="session")
    for kind in ["program", "schedule", "attention"]:
        if f"{kind}_seed" in metafunc.fixturenames:
            first, end = option(f"--random-{kind}s").split(":")
            metafunc.parametrize(f"{kind}_seed", range(int(first), int(end)))


@pytest.fixture(scope="session")
def tirx(request, arch, tmp_path_factory):
    option = request.config.getoption
    binaries, memcheck = Path(option("--build")).resolve() / "bin", option("--memcheck")
    sanitizer = [memcheck, "--tool=memcheck", "--error-exitcode=9"] if memcheck else []
    server = RunServer([*sanitizer, binaries / "run-server"])
    yield Tools(
        binaries=binaries,
        arch=arch,
        device=option("--device"),
        server=server if option("--device") == "cuda" else None,
        scratch=tmp_path_factory.mktemp(arch),
    )
    status, report = server.stop()
    assert status == 0, report
