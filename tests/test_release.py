"""What the release wrote for a config, this build writes too, bit for bit. scripts/test-release runs this."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pytest
from generators import random_settings
from harness import COUNTS, Backend, random_array
from random_jobs import Job

TIGHT_MEMORY = ["4M", "16M"]  # a job may be refused in so little


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("configs")))


@pytest.fixture(scope="session")
def released(pytestconfig):
    assert pytestconfig.getoption("released"), "give --released, or run scripts/test-release"
    return Backend("cpu", [str(Path(pytestconfig.getoption("released")).resolve())])


def contents(path):
    """Every dataset under /results, and the stages' counts."""

    def walk(group):
        for each in group.values():
            if isinstance(each, h5py.Group):
                yield from walk(each)
            elif h5py.check_ref_dtype(each.dtype):
                yield each.name, np.array([each.file[reference].name for reference in each[()]])
            else:
                yield each.name, np.asarray(each[()])

    with h5py.File(path) as file:
        stages = file["results"].values()
        counts = {f"{stage.name}@{key}": np.asarray(stage.attrs[key]) for stage in stages for key in COUNTS}
        return dict(walk(file["results"])) | counts


def assert_kept(got, want):
    for name, expected in want.items():
        assert name in got, f"{name} is gone"
        actual = got[name]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        if actual.tobytes() != expected.tobytes():
            np.testing.assert_array_equal(actual, expected, err_msg=name)
            assert actual.dtype.kind == "O", f"{name}: equal values with other bits"


def run(ppipe, backend, output, *settings):
    words = ["run", "job.yaml", "-q", "-o", output, "--device", backend.device, *settings]
    with open(ppipe.folder / "commands.txt", "a") as log:
        print(*backend.command, *words, file=log)
    return ppipe.call(*words, backend=backend)


@contextmanager
def kept_on_failure(folder, place):
    try:
        yield
    except Exception:
        shutil.rmtree(place, ignore_errors=True)
        shutil.copytree(folder, place)
        print((folder / "job.yaml").read_text(), (folder / "commands.txt").read_text(), sep="\n")
        print(f"The files are in {place}")
        raise
    shutil.rmtree(folder)


def compare(ppipe, released, config, rng):
    """Returns the release's run."""
    ppipe.write_config(config)
    old = run(ppipe, released, "released.h5", "--threads", 1)
    want = contents(ppipe.folder / "released.h5") if old.returncode == 0 else None
    assert want or re.search("does not fit int64|out of range", old.stderr), f"a bad config: {old.stderr}"
    for backend in ppipe.backends:
        settings, memory = random_settings(rng), rng.choice([*TIGHT_MEMORY, "512M", "2G"])
        new = run(ppipe, backend, "out.h5", *settings, "--memory", memory)
        if new.returncode == 5 and memory in TIGHT_MEMORY:
            new = run(ppipe, backend, "out.h5", *settings)
        assert new.returncode == old.returncode, f"{backend.name}: {new.stderr}the release: {old.stderr}"
        if want:
            assert_kept(contents(ppipe.folder / "out.h5"), want)
    return old


def test_random_config(ppipe, released, build, seed):
    """A stage that fails must fail in both. It is then dropped, so that the others are still compared."""
    rng = np.random.default_rng(seed)
    job = Job(rng)
    job.write_data(ppipe.folder)
    with kept_on_failure(ppipe.folder, build / "release-failures" / str(seed)):
        while job.stages and (old := compare(ppipe, released, job.config(), rng)).returncode:
            named = re.search(r'stage "(\w+)"', old.stderr)
            job.drop(named[1] if named else list(job.stages)[-1])


@pytest.mark.parametrize("dtype", ["u2", "i8", "f4", "f8"])
def test_math_functions_differ_in_their_last_bits_at_most(ppipe, released, dtype):
    formulas = ["log(x)", "log10(x)", "exp(x)", "x ** 0.3", "x ** -3", "1.7 ** x"]
    stages = {f"s{k}": {"op": "compute", "input": text, "save": "values"} for k, text in enumerate(formulas)}
    stages["logs"] = {"op": "histogram", "input": "x", "bins": 23, "range": [0.37, 211], "spacing": "log"}
    x = random_array(np.random.default_rng(0), dtype, 5000)
    ppipe.write_config({"inputs": ppipe.write_data({"x": x}), "stages": stages})
    assert run(ppipe, released, "released.h5").returncode == 0
    want = contents(ppipe.folder / "released.h5")
    floats = {name: want.pop(name) for name in list(want) if want[name].dtype.kind == "f"}
    for backend in ppipe.backends:
        assert run(ppipe, backend, "out.h5").returncode == 0
        got = contents(ppipe.folder / "out.h5")
        assert_kept(got, want)
        for name, expected in floats.items():  # a power magnifies the error of an edge's logarithm
            ulps = 32 if "/logs/" in name else 3
            np.testing.assert_allclose(got[name], expected, ulps * 2.0**-52, 2e-323, err_msg=name)
