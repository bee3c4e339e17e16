"""The configs in configs/, against what a scientist would write in NumPy, SciPy or pandas.

Those that xarray and CDO can do are in test_climate.py.
"""

import math

import h5py
import make_samples
import numpy as np
import oracle
import pytest
from recipes import SAMPLES, assert_close, read, recipe

pytestmark = pytest.mark.threads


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
    bins = np.digitize(designs[:, 0], np.linspace(0, 1, 11)) - 1
    strengths = [designs[bins == k, 2] for k in range(10)]
    assert results["by_cost"]["value"].tolist() == [math.fsum(each) / len(each) for each in strengths]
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


def test_darks(ppipe):
    dark = read("pump_probe.h5", "dark/frames")
    spectra = np.apply_along_axis(lambda pixel: np.histogram(pixel, 50, (950, 1050))[0], 0, dark)
    expected = {
        "level": np.median(dark, 0),
        "noise": dark.std(0, ddof=1),
        "spectrum.counts": np.moveaxis(spectra, 0, -1),
    }
    assert_close(recipe(ppipe, "darks"), expected)


def test_pedestals(ppipe):
    dark, run = read("pump_probe.h5", "dark"), read("pump_probe.h5", "run")
    pedestals = np.stack([dark["frames"][dark["cell"] == cell].mean(0) for cell in range(4)])
    frames = run["frames"] - pedestals[run["cell"]]
    clean = frames - np.median(frames, 2, keepdims=True)
    assert_close(recipe(ppipe, "pedestals"), {"pedestals": pedestals, "clean.values": clean.astype("f4")})


@pytest.mark.kernels
def test_scattering(ppipe, needs):
    binned = needs("scipy.stats").binned_statistic
    run, dark = read("pump_probe.h5", "run"), read("pump_probe.h5", "dark/frames").mean(0)
    photons = ((run["frames"] - dark) * read("pump_probe.h5", "gain")).reshape(48, -1)
    y, x = np.indices(dark.shape).reshape(2, -1)
    expected = {
        "profile": binned(np.hypot(y - 12, x - 16), photons, bins=16, range=(0, 16))[0],
        "by_delay": binned(run["delay"], photons.T, bins=4, range=(-1, 3))[0].T.reshape(4, *dark.shape),
    }
    assert_close(recipe(ppipe, "scattering"), expected, atol=1e-13)


def test_hits(ppipe, needs):
    results = recipe(ppipe, "hits")
    stored = np.concatenate([*read("crystals_master.h5", "entry/data").values()])
    frames = np.where(stored == 65535, 0, stored)
    is_hit = (frames >= 10).sum((1, 2)) >= 20
    assert results["hits"]["indices"].tolist() == np.flatnonzero(is_hit).tolist() != []
    assert np.array_equal(results["hits"]["values"], stored[is_hit])
    hits = frames[is_hit]
    is_peak = (hits == needs("scipy.ndimage").maximum_filter(hits, (1, 3, 3))) & (hits >= 10)
    assert_close(results, {"peaks.indices": np.flatnonzero(is_peak), "peaks.values": hits[is_peak]})


def test_tomography(ppipe):
    results, scan = recipe(ppipe, "tomography"), read("tomography.h5", "exchange")
    dark, flat = scan["data_dark"].mean(0), scan["data_white"].mean(0)
    absorption = -np.log((scan["data"] - dark) / (flat - dark))
    binned = absorption.reshape(12, 8, 4, 10, 4).mean((2, 4))
    assert results["absorption"]["values"].dtype == results["binned"]["value"].dtype == "f4"
    assert_close(results, {"absorption.values": absorption, "binned": binned}, 1e-7)
    assert_close(results, {"limits": np.percentile(absorption, [1, 99])})


def test_stem(ppipe, needs):
    patterns, centre_of_mass = read("stem.h5", "patterns"), needs("scipy.ndimage").center_of_mass
    k = np.hypot(*np.indices((16, 16)) - 8)
    centres = np.array([[centre_of_mass(pattern) for pattern in row] for row in patterns]) - 8
    expected = {
        "bright": patterns[..., k < 3].sum(-1),
        "dark": patterns[..., (k >= 5) & (k < 8)].sum(-1),
        "com_y": centres[..., 0],
        "com_x": centres[..., 1],
    }
    assert_close(recipe(ppipe, "stem"), expected, atol=1e-14)


def test_channel(ppipe, needs):
    x = needs("pandas").Series(read("channel.h5", "current"), dtype="f8")
    mad = needs("scipy.stats").median_abs_deviation(x)
    baseline = x.where(x < x.median() + 5 * mad).rolling(500, center=True, min_periods=1).mean()
    is_open = (x - baseline > 5).to_numpy()
    flips = np.flatnonzero(np.diff(is_open)) + 1
    dwell, states = np.diff(flips), is_open[flips]
    expected = {
        "level": x.median(),
        "mad": mad,
        "overview": x.groupby(x.index // 10).mean().to_numpy(),
        "baseline.values": baseline.to_numpy(),
        "flips.indices": flips,
        "flips.values": states,
        "dwell.values": [*dwell, -(2**63)],
        "typical": [dwell[states[:-1] == state].mean() for state in (0, 1)],
    }
    assert_close(recipe(ppipe, "channel"), expected)


def test_reads(ppipe):
    with h5py.File(SAMPLES / "reads.h5") as file:
        reads = [file[f"read_{number}/Raw"] for number in range(len(file))]
        expected = {
            "level": [np.median(raw["Signal"]) for raw in reads],
            "level.count": [len(raw["Signal"]) for raw in reads],
            "noise": [np.std(raw["Signal"]) for raw in reads],
            "started.values": [raw.attrs["start_time"] for raw in reads],
        }
    assert_close(recipe(ppipe, "reads"), expected)


def test_muons(ppipe, needs):
    """The mass comes from four-vectors here."""
    pandas, results = needs("pandas"), recipe(ppipe, "muons")
    events = pandas.DataFrame(read("muons.h5", "events"))
    total = 0
    for n in "12":
        pt, eta, phi = events[[f"pt{n}", f"eta{n}", f"phi{n}"]].to_numpy("f8").T
        total += pt * np.array([np.cosh(eta), np.cos(phi), np.sin(phi), np.sinh(eta)])
    fired = events.assign(mass=np.sqrt([1, -1, -1, -1] @ total**2))[events.trigger & 2**40 != 0]
    bins = fired.groupby(pandas.cut(fired.eta1, np.linspace(-2, 2, 9), right=False), observed=False).mass
    heaviest = fired.nlargest(20, "mass")
    expected = {
        "spectrum.counts": np.histogram(fired.mass, 40, (50, 130))[0],
        "profile.mean": bins.mean().to_numpy(),
        "error.values": bins.sem().to_numpy(),
        "heaviest.values": heaviest.mass.to_numpy(),
        "vetoed.count": (events.trigger >= 2**63).sum(),
    }
    assert_close(results, expected)
    for name in events:
        assert np.array_equal(results["events"][name], heaviest[name])


def test_halos(ppipe, needs):
    """Here each halo is unwrapped about its circular mean."""
    results, gas = recipe(ppipe, "halos"), read("box.hdf5", "PartType0")
    ids, rows = np.unique(gas["HaloID"])[1:], []
    for halo in ids:
        inside = gas["HaloID"] == halo
        position, mass = gas["Coordinates"][inside].astype("f8"), gas["Masses"][inside].astype("f8")
        position -= 100 * np.round((position - needs("scipy.stats").circmean(position, 100, axis=0)) / 100)
        centre = np.average(position, 0, mass)
        profile = np.histogram(
            np.linalg.norm(position - centre, axis=1), np.geomspace(0.2, 10, 9), weights=mass
        )
        rows.append((mass.sum(), gas["Temperature"][inside].max(), centre % 100, profile[0]))
    assert np.array_equal(results["mass"]["keys"], ids)
    names = ["mass", "hottest", "centre.values", "profiles.counts"]
    assert_close(results, dict(zip(names, zip(*rows, strict=True), strict=True)))


def test_density(ppipe):
    position, mass = (
        read("box.hdf5", f"PartType0/{name}").astype("f8") for name in ["Coordinates", "Masses"]
    )
    grid = np.histogramdd(position, 32, [(0, 100)] * 3, weights=mass)[0] / (100 / 32) ** 3
    shells, edges = np.histogram(
        np.linalg.norm(position - [51, 23, 65], axis=1), np.geomspace(0.5, 20, 11), weights=mass
    )
    expected = {
        "grid.counts": grid,
        "levels": np.percentile(grid[grid > 0], [10, 50, 90]),
        "densest.indices": np.argsort(-grid, None)[:100],
        "profile.values": shells / np.diff(4 / 3 * np.pi * edges**3),
    }
    assert_close(recipe(ppipe, "density"), expected)


def test_materials(ppipe, needs):
    pandas = needs("pandas")
    left, fronts = pandas.DataFrame(read("beams.h5", "beams")).sort_values("mass"), []
    for rank in range(3):
        is_best = left.sag == left.groupby("material").sag.cummin()
        fronts.append(left[is_best].assign(rank=rank))
        left = left[~is_best]
    expected = pandas.concat(fronts).sort_index()
    recipe(ppipe, "materials")
    assert ppipe.call("export", "out.h5", "-o", "winners.csv").returncode == 0
    winners = pandas.read_csv(ppipe.folder / "winners.csv", index_col=0)
    pandas.testing.assert_frame_equal(
        winners[expected.columns], expected, check_dtype=False, check_names=False, rtol=1e-14
    )


def test_the_samples_are_what_their_script_makes(tmp_path):
    make_samples.make_all(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(
        path.name for path in SAMPLES.iterdir() if path.suffix in (".h5", ".nc", ".hdf5")
    )
    with h5py.File(tmp_path / "frames.h5") as file:
        assert file["entry/data/data"].shape == read("frames.h5", "entry/data/data").shape
