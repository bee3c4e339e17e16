import os
from pathlib import Path

import pytest
from harness import ROOT, Backend, Ppipe


def pytest_addoption(parser):
    parser.addoption("--build", default=str(ROOT / "build"), help="the folder with the programs to test")
    parser.addoption("--backends", default="cpu", help="of cpu, test-device and gpu; every job runs on each")
    parser.addoption("--wrapper", default="", help="a command to run ppipe under, such as compute-sanitizer")


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("build")).resolve()


@pytest.fixture
def ppipe(pytestconfig, build, tmp_path):
    wrapper = pytestconfig.getoption("wrapper").split()
    backends = [
        Backend(name, [*wrapper, str(build / ("ppipe-test-device" if name == "test-device" else "ppipe"))])
        for name in pytestconfig.getoption("backends").split(",")
    ]
    return Ppipe(backends, tmp_path)


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("PPIPE_CORPUS"):
        pytest.skip("PPIPE_CORPUS is not set")
    return Path(os.environ["PPIPE_CORPUS"]).resolve()
