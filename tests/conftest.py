import importlib
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import jobs
import oracle.bins
import pytest
from harness import ROOT, Backend, Ppipe

# Otherwise importing netCDF4 points it at its own plugins, for every later test.
os.environ.setdefault("HDF5_PLUGIN_PATH", "/absent")


def pytest_configure(config):
    oracle.bins.program = Path(config.getoption("build")).resolve() / "ppipe"


def pytest_collection_modifyitems(config, items):
    seen, kept, dropped = Counter(), [], []
    for item in items:
        test = item.nodeid.partition("[")[0]
        (dropped if seen[test] % config.getoption("every") else kept).append(item)
        seen[test] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_addoption(parser):
    parser.addoption("--every", type=int, default=1, help="run only every Nth case of each test")
    parser.addoption("--build", default=str(ROOT / "build"), help="the folder with the programs to test")
    parser.addoption("--backends", default="cpu", help="of cpu, test-device and gpu; every job runs on each")
    parser.addoption("--wrapper", default="", help="a command to run ppipe under, such as compute-sanitizer")
    parser.addoption("--kills", type=int, default=12, help="how often each test of checkpoints kills a run")
    parser.addoption("--damaged", type=int, default=60, help="damaged chunks in each test of GPU decoding")
    parser.addoption("--no-skips", action="store_true", help="fail where MPI, Slurm or a reader is lacking")
    parser.addoption("--released", help="the released ppipe, which test_release.py compares this one with")
    parser.addoption("--configs", type=int, default=300, help="how many random configs test_release.py runs")


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "test_release.py" and not config.getoption("released") else None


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


@pytest.fixture
def cpu(ppipe):
    return ppipe.only("cpu")


@pytest.fixture
def package(build, tmp_path, monkeypatch):
    """The Python package, which child processes find too. The test works in its own folder."""
    monkeypatch.syspath_prepend(build / "python")
    monkeypatch.setenv("PYTHONPATH", str(build / "python"), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("ppipe")


@pytest.fixture
def devices(ppipe):
    """For that package, which has no test device."""
    return [backend.device for backend in ppipe.backends if backend.name != "test-device"]


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("PPIPE_CORPUS"):
        pytest.skip("PPIPE_CORPUS is not set")
    return Path(os.environ["PPIPE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def unavailable(pytestconfig):
    return pytest.fail if pytestconfig.getoption("no_skips") else pytest.skip


@pytest.fixture(scope="session")
def mpi(build, unavailable):
    if "without MPI" in subprocess.check_output([build / "ppipe", "--version"], text=True):
        unavailable("ppipe was built without MPI")
    if not shutil.which("mpirun"):
        unavailable("there is no mpirun")


@pytest.fixture(scope="session")
def needs(unavailable):
    """Imports a reader that a GPU node may lack."""

    def load(name):
        try:
            for engine in ["h5netcdf", "netCDF4"] if name == "xarray" else []:
                importlib.import_module(engine)
            return importlib.import_module(name)
        except ImportError:
            unavailable(f"there is no {name}")

    return load


@pytest.fixture
def job(ppipe):
    """Writes job.yaml, and gives what an undisturbed run finds."""
    expected = ppipe.only("cpu").run(jobs.every_stage(ppipe.folder, 3000))
    (ppipe.folder / "out.h5").unlink()
    return expected
