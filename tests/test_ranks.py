"""Runs under mpirun, against a single process."""

import h5py
import jobs
import numpy as np
import pytest
from harness import ROOT, assert_same_bits

pytestmark = pytest.mark.usefixtures("mpi")


RECIPES = sorted((ROOT / "configs").glob("*.yaml"))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_every_recipe(ppipe, recipe):
    device, count = ppipe.only(ppipe.backends[-1].name), [2, 3, 5][RECIPES.index(recipe) % 3]
    alone = device.run(recipe)
    shared = device.on_ranks(count).run(recipe, "--batch", "4K")
    assert_same_bits(shared, alone, f"on {count} ranks")
    assert shared.provenance["ranks"] == count


@pytest.mark.parametrize(
    ("count", "threads", "batch"), [(2, 1, "4K"), (3, 3, "20K"), (4, 2, "300K"), (5, 1, "8K")]
)
def test_every_stage(ppipe, count, threads, batch):
    config = jobs.every_stage(ppipe.folder, 700)
    alone = ppipe.only("cpu").run(config)
    assert_same_bits(ppipe.on_ranks(count).run(config, "--threads", threads, "--batch", batch), alone)
    assert ppipe.names() == ["data.h5", "job.yaml", "out.h5"]


@pytest.mark.parametrize("length", [0, 1, 3])
def test_more_ranks_than_elements(ppipe, length):
    stages = {
        op.replace("-", "_"): {"op": op, "input": "x"}
        for op in ["max", "histogram", "prefix-max", "skyline", "sum"]
    }
    stages["kept"] = {"op": "filter-count", "input": "x", "save": "values"}
    ppipe.on_ranks(5).verify({"x": np.arange(length, 0, -1.0)}, stages)


def test_large_states_and_carries(ppipe):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(6, 300_000)) * 10.0 ** rng.integers(-8, 8, (6, 1))).astype("f4")
    stages = {
        op.replace("-", "_"): {"op": op, "input": "x", "axis": 0} for op in ["sum", "max", "prefix-max"]
    }
    config = {"inputs": ppipe.write_data({"x": x}), "stages": stages}
    assert_same_bits(ppipe.on_ranks(3).run(config, "--batch", "400K"), ppipe.only("cpu").run(config))


@pytest.mark.parametrize("storage", [{}, {"chunks": (50, 100), "compression": "gzip"}], ids=["plain", "gzip"])
def test_each_rank_reads_only_its_share(ppipe, storage):
    x = np.random.default_rng(0).random((3000, 400))
    config = {
        "inputs": ppipe.write_data({"x": x}, **storage),
        "stages": {"s": {"op": "prefix-max", "input": "x"}},
    }
    # With more threads, one that lags behind may decode a chunk of its rank's share again.
    results = ppipe.on_ranks(3).run(config, "--batch", "64K", "--threads", 1)
    shares = results.rank_timings["bytes_decoded"]
    assert shares.sum() == results.timings["bytes_decoded"] == x.nbytes
    assert len(shares) == 3 and shares.min() > 0.3 * x.nbytes
    assert results.rank_timings["write"].min() > 0


@pytest.mark.parametrize("op", ["max", "prefix-max"])
@pytest.mark.parametrize("chunk", [1, 2, 39])
def test_damage_that_one_rank_finds(ppipe, op, chunk):
    inputs = ppipe.write_data({"x": np.arange(40_000.0)}, chunks=(1000,), compression="gzip")
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((chunk * 1000,), b"not deflate")
    config = {"inputs": inputs, "stages": {"s": {"op": op, "input": "x"}}}
    message = ppipe.on_ranks(3).fail(config, 3, "--batch", "8K", "--threads", 1)
    assert f"the chunk at ({chunk * 1000},)" in message


def test_a_failure_ends_ranks_that_have_hours_of_work(ppipe):
    config = jobs.endless(ppipe.folder)
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        x = file.create_dataset("x", (2**46,), "u1", chunks=(2**20,), compression="gzip")
        x.id.write_direct_chunk((40 * 2**20,), b"not deflate")
    assert "rank 1: " in ppipe.only("cpu").on_ranks(3).fail(config, 3)


def test_other_failures_are_reported_once(ppipe):
    shared = ppipe.on_ranks(3)
    config = {
        "inputs": ppipe.write_data({"x": np.full(9000, 2**62)}),
        "stages": {"s": {"op": "sum", "input": "x"}},
    }
    assert "does not fit int64" in shared.fail(config, 3, "--batch", "4K")
    assert "unknown key" in shared.fail(config, 2, "--set", "stages.s.bin=3")
    assert "is an input" in shared.fail(config, 4, "-o", "data.h5")
    config["inputs"]["x"]["slice"] = "${OMPI_COMM_WORLD_RANK}:"
    assert "different configs" in shared.fail(config, 2)


def test_tasks_that_mpi_does_not_connect_are_refused(ppipe):
    config = jobs.endless(ppipe.folder)
    assert "--mpi=pmix" in ppipe.fail(config, 2, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert "sees 1" in ppipe.fail(config, 2, env={"PMI_SIZE": "4"})


def test_a_plain_run_does_not_start_mpi(ppipe):
    broken = {"SLURM_NTASKS": "4", "OMPI_MCA_pml": "no_such_component"}
    assert ppipe.run(ROOT / "configs/quickstart.yaml", env=broken).provenance["ranks"] == 1
