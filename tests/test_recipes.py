"""The configs in configs/, against what a scientist would write in NumPy."""

import math

import h5py
import hdf5plugin  # noqa: F401 (lets h5py read bitshuffle)
import make_samples
import numpy as np
import oracle
import pytest
from harness import ROOT, assert_same_bits

SAMPLES = ROOT / "sample_data"
pytestmark = pytest.mark.threads


def recipe(ppipe, name):
    small = ppipe.run(ROOT / "configs" / f"{name}.yaml", "--batch", "4K", "--threads", 3)
    results = ppipe.run(ROOT / "configs" / f"{name}.yaml")
    assert_same_bits(small, results)
    return results


def read(name, dataset):
    with h5py.File(SAMPLES / name) as file:
        return file[dataset][()] if dataset in file else np.zeros(0, "f4")


@pytest.mark.kernels
def test_quickstart(ppipe):
    results = recipe(ppipe, "quickstart")
    signal, designs = read("quickstart.h5", "detector/signal"), read("quickstart.h5", "objectives")
    loud = signal[signal > 500000]
    assert results["loud"]["count"] == len(loud) > 0
    assert (results["peak"]["value"], results["peak"]["index"]) == (signal.max(), signal.argmax())
    assert np.array_equal(results["spectrum"]["counts"], np.histogram(loud, 64, (0, signal.max()))[0])
    assert np.array_equal(results["envelope"]["values"], np.maximum.accumulate(signal))
    costs = designs * [1, 1, -1]
    front = [i for i, row in enumerate(costs) if not ((costs <= row).all(1) & (costs < row).any(1)).any()]
    assert results["front"]["indices"].tolist() == front
    assert results.timings["passes"] == 2


@pytest.mark.kernels
def test_climate(ppipe):
    results = recipe(ppipe, "climate")
    years = []
    for year in (2019, 2020, 2021):
        with h5py.File(SAMPLES / f"tasmax_{year}.nc") as file:
            stored, attributes = file["tasmax"][()], file["tasmax"].attrs
            years.append(
                np.where(
                    stored == -32767, np.nan, stored * attributes["scale_factor"] + attributes["add_offset"]
                )
            )
    kelvin = np.concatenate(years)
    sea = np.isnan(kelvin[0])
    assert np.array_equal(results["record"]["value"], kelvin.max(0), equal_nan=True)
    assert np.array_equal(results["record_date"]["values"], np.where(sea, -(2**31), kelvin.argmax(0)))
    assert np.array_equal(results["hot_days"]["count"], (kelvin > 303.15).sum(0))
    assert np.array_equal(
        results["record_days"]["count"], (kelvin[1:] > np.maximum.accumulate(kelvin)[:-1]).sum(0)
    )
    assert results.timings["passes"] == 1
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/record/value"].attrs["units"] == "K"
        assert file["results/record_date/values"].attrs["units"] == "days since 2019-01-01"
        assert file["provenance/inputs/tasmax/first_row"][()].tolist() == [0, 365, 731]


@pytest.mark.kernels
def test_detector(ppipe):
    results = recipe(ppipe, "detector")
    stored, mask = (
        read("frames.h5", "entry/data/data"),
        read("frames.h5", "entry/instrument/detector/pixel_mask"),
    )
    frames = np.ma.array(stored, mask=(stored == 65535) | (mask != 0))
    assert np.array_equal(results["projection"]["value"], frames.max(0).filled(0))
    assert np.array_equal(results["summed"]["value"], frames.sum(0).filled(0))
    assert np.array_equal(results["hits"]["count"], (frames >= 5).sum((1, 2)))
    assert (
        results["hot_pixels"]["indices"].tolist()
        == np.flatnonzero((frames.mean(0) > 100).filled(False)).tolist()
        != []
    )
    assert np.array_equal(results["intensity"]["counts"], np.histogram(frames.compressed(), 64, (0, 64))[0])
    assert (results.timings["passes"], results.timings["bytes_decoded"]) == (1, stored.nbytes + mask.nbytes)


def test_simulation(ppipe):
    results = recipe(ppipe, "simulation")

    def joined(dataset):
        return np.concatenate([read(f"snap.{n}.hdf5", dataset) for n in range(0, 15, 3)]).astype("f8")

    edges = results["mass_function"]["edges"]
    assert np.allclose(edges, np.logspace(10, 15, 21), rtol=1e-14)
    assert np.array_equal(
        results["mass_function"]["counts"], np.histogram(joined("Group/GroupMass") * 1e10 / 0.6774, edges)[0]
    )
    phase, mass = results["phase_diagram"], joined("PartType0/Masses") * 1e10 / 0.6774
    expected = np.histogram2d(
        joined("PartType0/Density"),
        joined("PartType0/Temperature"),
        [phase["edges_0"], phase["edges_1"]],
        weights=mass,
    )[0]
    assert np.allclose(phase["counts"], expected, rtol=1e-13)
    assert math.isclose(phase["counts"].sum() + phase["outside"], math.fsum(mass), rel_tol=1e-13)
    assert results.timings["passes"] == 1


def test_design_sweep(ppipe):
    results = recipe(ppipe, "design_sweep")
    table = read("sweep.h5", "runs")
    feasible = np.flatnonzero(table["stress"] < 350)
    columns = [table[name][feasible] for name in ("mass", "lift", "spars")]
    rows = feasible[oracle.ranks_of(columns, [0, 1, 0], np.zeros_like(feasible), 1, False) == 0]
    assert np.array_equal(results["front"]["indices"], rows)
    assert results["front"]["n_missing"] == np.isnan(table["mass"]).sum()
    for name in table.dtype.names:
        assert np.array_equal(results["winners"][name], table[name][rows])
    assert results.timings["passes"] == 1


def test_signal(ppipe):
    results = recipe(ppipe, "signal")
    x = read("trace.h5", "voltage")
    held = np.maximum.accumulate(np.abs(x))
    records = np.flatnonzero(np.diff(held, prepend=-1) > 0)
    assert np.array_equal(results["peak_hold"]["record_indices"], records)
    assert np.array_equal(results["peak_hold"]["record_values"], held[records])
    fall = np.maximum.accumulate(x).astype("f8") - x
    assert (results["drawdown"]["value"], results["drawdown"]["index"]) == (fall.max(), fall.argmax())
    assert (results.timings["passes"], results.timings["bytes_read"]) == (1, x.nbytes)


@pytest.mark.kernels
def test_scattering(ppipe):
    results = recipe(ppipe, "scattering")
    frames = read("frames.h5", "entry/data/data")
    mask = read("frames.h5", "entry/instrument/detector/pixel_mask")
    good = np.ma.masked_array(frames, (frames == 65535) | (mask != 0))
    count, height, width = good.shape
    y, x = np.indices((height, width))
    ring = np.digitize(np.sqrt((y - 24) ** 2 + (x - 32) ** 2), np.arange(2, 40, 2))
    expected = {
        "profile": np.ma.stack([good[:, ring == k].mean(1) for k in range(20)], 1),
        "by_delay": np.ma.stack([good[k::4].mean(0) for k in range(4)]),
        "noise": good.std(0, ddof=1),
        "binned": good.filled(0).reshape(count, height // 4, 4, width // 4, 4).sum((2, 4)),
        "centre_x": (good * x).sum((1, 2)) / good.sum((1, 2)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(results[name]["value"], np.ma.filled(values, np.nan), 1e-13, err_msg=name)


def test_the_manual_shows_the_configs_as_they_are():
    manual = (ROOT / "docs" / "recipes.md").read_text()
    for name in ["climate", "detector", "scattering", "simulation", "design_sweep", "signal"]:
        assert (ROOT / "configs" / f"{name}.yaml").read_text().split("\n", 1)[1] in manual, name


def test_the_samples_are_what_their_script_makes(tmp_path):
    make_samples.make_all(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(
        path.name for path in SAMPLES.iterdir() if path.suffix in (".h5", ".nc", ".hdf5")
    )
    with h5py.File(tmp_path / "frames.h5") as file:
        assert file["entry/data/data"].shape == read("frames.h5", "entry/data/data").shape
