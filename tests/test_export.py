"""ppipe export, through the programs that its files are for."""

import csv
import resource
import shutil
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
from harness import ROOT, TYPES, random_array
from test_reading_memory import MEASURE

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GOLDEN = ROOT / "tests/golden/format1.h5"
TASMAX = {"t": {"file": str(ROOT / "sample_data/tasmax_*.nc"), "dataset": "tasmax"}}
YEARS = {"value": "t.time", "every": "year"}


def saved(expression, **keys):
    return {"op": "compute", "input": expression, "save": "values", **keys}


def run(cpu, stages, **arrays):
    return cpu.run({"inputs": cpu.write_data(arrays) if arrays else TASMAX, "stages": stages})


def export(cpu, name, *words, result="out.h5", code=0):
    """Gives the notes, or the error."""
    before = cpu.names()
    done = cpu.call("export", result, *words, "-o", name)
    assert done.returncode == code and not done.stdout, done.stderr
    assert cpu.names() == sorted({*before, name} if code == 0 else before)
    return done.stderr


@pytest.fixture
def table(cpu, needs):
    pandas = needs("pandas")
    is_older = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)

    def read(*words, result="out.h5"):
        export(cpu, "out.csv", "--force", *words, result=result)
        return pandas.read_csv(
            cpu.folder / "out.csv", **({"float_precision": "round_trip"} if is_older else {})
        )

    return read


@pytest.fixture
def flat(cpu, needs):
    def read(*words, result="out.h5", **options):
        export(cpu, "out.nc", "--force", *words, result=result)
        one, other = (
            needs("xarray").load_dataset(cpu.folder / "out.nc", engine=engine, **options)
            for engine in ["netcdf4", "h5netcdf"]
        )
        assert one.equals(other)
        return one

    return read


@pytest.fixture
def tool(cpu, unavailable):
    def call(*words):
        if not shutil.which(words[0]):
            unavailable(f"there is no {words[0]}")
        done = subprocess.run(words, cwd=cpu.folder, capture_output=True, text=True)
        assert done.returncode == 0 and "arning" not in done.stderr, done.stderr
        return done.stdout.split()

    return call


def test_numbers_of_every_type_read_back_exactly(cpu, table, flat):
    rng = np.random.default_rng(0)
    arrays = {dtype.name: random_array(rng, dtype, 300, specials=0.2) for dtype in TYPES}
    arrays["bits"] = rng.integers(0, 2**64, 300, "u8").view("f8")
    arrays["like_fill"] = np.tile(np.array([9.969209968386869e36, np.nan], "f4"), 150)
    arrays["whole"] = np.arange(300.0)
    got = run(cpu, {f"s_{name}": saved(name) for name in arrays}, **arrays)
    rows, variables = table(), flat()
    assert list(rows) == list(variables) == list(got)
    for name, stage in got.items():
        want = stage["values"]
        assert (rows[name].dtype.kind == "f") == (want.dtype.kind == "f") and variables[
            name
        ].dtype == want.dtype
        np.testing.assert_array_equal(rows[name], want)
        np.testing.assert_array_equal(variables[name], want)
    numbers = ~np.isnan(arrays["float64"])
    assert (np.signbit(rows["s_float64"]) == np.signbit(got["s_float64"]["values"]))[numbers].all()


def test_missing_values_are_empty_and_masked(cpu, table, flat):
    stages = {
        "real": saved("x / 2", where="x > 1"),
        "whole": saved("x", where="x > 1"),
        "filled": saved("x / 2", where="x > 1", fill=-999, dtype="float32"),
        "best": {"op": "max", "input": "u", "axis": 1, "where": "u < 5"},
    }
    run(cpu, stages, x=np.array([1, 2, 3], "i2"), u=np.array([[9], [0], [4]], "u1"))
    table()
    assert (cpu.folder / "out.csv").read_text() == "real,whole,filled,best\n,,,\n1.0,2,1.0,0\n1.5,3,1.5,4\n"
    assert table("real")["real"].isna().tolist() == [True, False, False]
    variables = flat()
    assert all(variables[name].isnull().values.tolist() == [True, False, False] for name in list(stages)[:3])
    assert "best/value has no _FillValue" in export(cpu, "again.nc")


def test_which_stages_make_a_table(cpu, table):
    stages = {
        "peak": {"op": "max", "input": "t"},
        "cube": saved("t[:2]"),
        "by_lat": {"op": "mean", "input": "t", "axis": ["time", "lon"]},
        "bins": {"op": "histogram", "input": "t", "bins": 6},
        "record": {"op": "max", "input": "t", "axis": "time"},
        "unsaved": {"op": "compute", "input": "t"},
        "half": {"op": "compute", "input": "peak / 2"},
    }
    got = run(cpu, stages)
    assert "does not share them: peak, cube, bins, half\n" in export(cpu, "all.csv")
    rows = table()
    assert list(rows) == ["lat", "by_lat", *(f"record_{k}" for k in range(8))]
    assert rows["lat"].tolist() == [40, 43, 46, 49, 52, 55]
    np.testing.assert_array_equal(rows.iloc[:, 2:], got["record"]["value"])
    assert table("bins")["bins"].tolist() == got["bins"]["counts"].tolist()
    peak = got["peak"]
    assert table("peak", "peak.index", "half", "peak").to_dict("records") == [
        {"peak": peak["value"], "peak_index": peak["index"], "half": peak["value"] / 2}
    ]
    for words, message in {
        "by_lat bins": "have different coordinates",
        "by_lat peak": '"peak" does not fit no.csv: it is a single value',
        "cube": "it has shape (2, 6, 8)",
        "unsaved": "saved no values",
        "recrod": 'did you mean "record"?',
        "peak.idnex": 'did you mean "index"?',
    }.items():
        assert message in export(cpu, "no.csv", *words.split(), code=3)


def test_a_skyline_with_ranks_keys_and_its_rows(cpu, table, flat):
    rng = np.random.default_rng(1)
    runs = np.rec.fromarrays(
        [rng.random(200), rng.random(200), rng.choice([7, 30, 2**60], 200), 10 ** rng.uniform(0, 2, 200)],
        names="cost,mass,material,size",
    )
    by = [
        "runs.material",
        {"value": "runs.size", "bins": 2, "range": [1, 100], "spacing": "log", "name": "bin"},
    ]
    stages = {
        "front": {"op": "skyline", "input": ["runs.cost", "runs.mass"], "by": by, "ranks": 2},
        "winners": {"op": "take", "input": "runs", "at": "front.indices"},
    }
    front = run(cpu, stages, runs=runs)["front"]
    chosen = runs[front["indices"]]
    centres = np.where(chosen["size"] < 10, 10**0.5, 10**1.5)
    assert list(table("front")) == ["indices", "front_0", "front_1", "rank", "material", "bin"]
    rows, variables = table(), flat()
    assert list(rows)[3:] == ["rank", "front_material", "bin", *runs.dtype.names]
    assert list(variables) == ["front", *(f"winners_{name}" for name in runs.dtype.names)]
    assert variables["winners_cost"].dims == variables["front"].dims[:1]
    for column, variable, want in [
        ("indices", "front_indices", front["indices"]),
        ("rank", "front_rank", front["rank"]),
        ("front_material", "front_material", chosen["material"]),
        ("size", "winners_size", chosen["size"]),
    ]:
        assert rows[column].tolist() == variables[variable].values.tolist() == want.tolist()
    np.testing.assert_allclose([rows["bin"], variables["front_bin"]], [centres, centres], rtol=1e-14)


def test_names_stay_text(cpu, table, flat, tool):
    kept = ["a,b", 'say "x"', "two\nlines", " padded ", "größe", "a;=1", "indices", "values", "p_1"]
    formulas = ["=1+1", "+x", "-x", "@SUM(A1)", " =x"]
    runs = np.zeros(3, [*((name, "i4") for name in [*kept, *formulas]), ("p", "f4", 2)])
    for k, name in enumerate(runs.dtype.names):
        runs[name] = k + 1
    runs["values"] = [1, 0, 1]
    run(cpu, {"s": {"op": "take", "input": "runs", "where": "runs.values > 0"}}, runs=runs)
    assert "as a formula" in export(cpu, "noted.csv")
    rows = table()
    names = ["indices_", *kept, *(f"s_{name}" for name in formulas), "s_p_0", "s_p_1"]
    with open(cpu.folder / "out.csv", newline="", encoding="utf-8") as file:
        assert sorted(rows) == sorted(next(csv.reader(file, strict=True))) == sorted(names)
    assert rows.iloc[:, 0].tolist() == [0, 2]
    assert all(rows[name].tolist() == runs[name][::2].tolist() for name in kept)
    variables = flat()
    assert len(variables) == len(runs.dtype) and variables["s_two_lines"].values.tolist() == [3, 3]
    tool("ncks", "out.nc", "copy.nc")


def test_rows_that_were_picked(cpu, table, flat):
    stages = {
        "daily": {"op": "mean", "input": "t", "axis": ["lat", "lon"]},
        "warm": {"op": "take", "input": "daily", "where": "daily > 295"},
        "smooth": {"op": "mean", "input": "daily", "window": 3},
        "total": {"op": "prefix-sum", "input": "daily"},
        "loud": {"op": "filter-count", "input": "t", "where": "t > 313", "save": ["values", "indices"]},
        "none": {"op": "take", "input": "t[:, 0]", "where": "daily > 999"},
        "no_front": {"op": "skyline", "input": "daily", "where": "daily > 999", "by": "year(t.time)"},
    }
    got = run(cpu, stages)
    assert table("warm").to_dict("list") == {
        "time": got["warm"]["indices"].tolist(),
        "warm": got["warm"]["values"].tolist(),
    }
    rows = table()
    assert list(rows) == ["time", "daily", "smooth", "total"]
    np.testing.assert_array_equal(
        rows[["smooth", "total"]].T, [got["smooth"]["values"], got["total"]["values"]]
    )
    assert table("loud")["indices"].tolist() == got["loud"]["indices"].tolist() != []
    assert table("none").shape == (0, 9) and list(table("no_front")) == ["indices", "no_front_0", "year"]
    variables = flat()
    assert variables["warm"].dims == ("warm_time",) and variables["total"].dims == ("time",)
    assert variables["none"].shape == (0, 8) and variables["no_front"].shape == (0, 1)
    np.testing.assert_array_equal(variables["warm"], variables["daily"].sel(time=variables["warm_time"]))


def test_quantiles_and_the_top_few(cpu, table, flat, tool):
    stages = {
        "spread": {"op": "quantile", "input": "t", "axis": ["lat", "lon"], "q": [0.1, 0.9]},
        "maps": {"op": "quantile", "input": "t", "axis": "time", "q": [0.1, 0.5, 0.9]},
        "best": {"op": "top", "input": "int(t[0, 0]) * 0", "k": 10},
        "lanes": {"op": "top", "input": "t", "axis": ["time", "lon"], "k": 6},
    }
    got = run(cpu, stages)
    rows = table()
    assert list(rows) == ["time", "spread_0", "spread_1"]
    np.testing.assert_array_equal(rows.iloc[:, 1:], got["spread"]["value"])
    rows = table("best")
    assert rows["indices"].tolist() == got["best"]["indices"].tolist()
    assert rows["best"].isna().tolist() == (got["best"]["indices"] < 0).tolist()
    assert table("lanes", "lanes.indices").shape == (6, 13)
    variables = flat("maps", "spread", "lanes")
    assert variables["maps"].dims == ("lat", "lon", "quantile")
    assert variables["spread_quantile"].values.tolist() == [0.1, 0.9]
    flat("maps")
    median = tool("cdo", "-s", "outputf,%.17g", "-setmisstoc,0", "-sellevel,0.5", "out.nc")
    assert list(map(float, median)) == np.nan_to_num(got["maps"]["value"][..., 1]).ravel().tolist()


def test_dimensions_are_shared_or_prefixed(cpu, flat):
    stages = {
        "record": {"op": "max", "input": "t", "axis": "time"},
        "south": {"op": "max", "input": "t[:, :3]", "axis": "time"},
        "north": {"op": "max", "input": "t[:, 3:]", "axis": "time"},
        "cold": {"op": "min", "input": "t[:, 3:]", "axis": "time"},
        "year": {"op": "mean", "input": "t", "by": "year(t.time)"},
        "peak": {"op": "max", "input": "t"},
    }
    got, variables = run(cpu, stages), flat()
    assert {name: variables[name].dims for name in variables} == {
        "record": ("lat", "lon"),
        "south": ("south_lat", "lon"),
        "north": ("north_lat", "lon"),
        "cold": ("north_lat", "lon"),
        "year": ("year_year",),
        "peak": (),
    }
    assert variables["north_lat"].values.tolist() == [49, 52, 55] and variables["record"].units == "K"
    for name in stages:
        np.testing.assert_array_equal(variables[name], got[name]["value"])


def test_cdo_and_nco(cpu, tool, needs):
    stages = {
        "annual": {"op": "max", "input": "t", "axis": "time", "by": YEARS, "where": "t.lat > 41"},
        "coded": {"op": "max", "input": "int(t)", "axis": "time", "by": YEARS, "where": "t.lat > 41"},
        "hot": {"op": "filter-count", "input": "t", "axis": "time", "where": "t > 303", "compress": "gzip"},
    }
    stages["coded"]["dtype"] = "int16"
    got = run(cpu, stages)
    assert export(cpu, "out.nc") == ""
    assert tool("cdo", "-s", "showname", "out.nc") == list(stages)
    assert tool("cdo", "-s", "showdate", "out.nc") == ["2019-01-01", "2020-01-01", "2021-01-01"]
    assert "lonlat" in tool("cdo", "-s", "griddes", "out.nc")
    for name in "annual", "coded":
        means = tool(
            "cdo",
            "-s",
            "outputf,%.12g",
            "-fldmean,weights=false",
            "-sellonlatbox,0,21,43,55",
            f"-selname,{name}",
            "out.nc",
        )
        lowest = tool("cdo", "-s", "outputf,%.17g", "-fldmin", f"-selname,{name}", "out.nc")
        used = np.where(got[name]["index"] < 0, np.nan, got[name]["value"])[:, 1:]
        np.testing.assert_allclose(np.array(means, float), np.nanmean(used, (1, 2)))
        assert list(map(float, lowest)) == np.nanmin(used, (1, 2)).tolist()
    tool("ncrcat", "out.nc", "out.nc", "twice.nc")
    tool("ncwa", "-a", "lat", "-v", "annual", "twice.nc", "zonal.nc")
    zonal = needs("xarray").load_dataset(cpu.folder / "zonal.nc")["annual"]
    np.testing.assert_allclose(
        zonal, np.tile(np.ma.masked_invalid(got["annual"]["value"]).mean(1).filled(np.nan), (2, 1))
    )
    tool("ncatted", "-a", "long_name,hot,c,c,hot days", "out.nc")
    again = {"x": {"file": "out.nc", "dataset": "coded"}}
    assert cpu.run({"inputs": again, "stages": {"s": saved("x")}})["s"]["n_missing"] >= 3 * 8


def test_types_that_cdo_misreads_are_widened(cpu, tool, flat):
    stages = {
        "gaps": saved("x", where="x > 1"),
        "filled": saved("x", where="x > 1", fill=-9999),
        "sides": {"op": "mean", "input": "x", "by": "x > 1"},
        "huge": saved("x + 9007199254740993", where="x > 1"),
    }
    run(cpu, stages, x=np.array([1, 2, 4]))
    for name, lowest in [("gaps", 2), ("filled", 2), ("sides", 1)]:
        assert export(cpu, f"{name}.nc", name) == ""
        assert min(map(float, tool("cdo", "-s", "output", "-setmisstoc,7", f"{name}.nc"))) == lowest
    assert "huge/values is too large for float64" in export(cpu, "huge.nc", "huge")
    assert flat("huge", mask_and_scale=False)["huge"].values[1:].tolist() == [2**53 + 3, 2**53 + 5]


@pytest.mark.parametrize("compress", ["gzip", "zstd", "bitshuffle"])
def test_compressed_results(cpu, table, flat, compress):
    x = np.random.default_rng(2).integers(0, 99, (9000, 3)).astype("i8")
    config = {"inputs": cpu.write_data({"x": x}), "stages": {"s": saved("x", compress=compress)}}
    if cpu.call("check", cpu.write_config(config)).returncode == 2:
        return  # this build lacks the library
    cpu.run(config)
    variable = flat()["s"]
    assert (table().values == x).all() and (variable == x).all() and variable.encoding["zlib"]


def test_a_result_of_the_first_release(cpu, table, flat):
    variables, rows = flat(result=GOLDEN), table("average", "twice", result=GOLDEN)
    with h5py.File(GOLDEN) as file:
        assert list(variables) == list(file["results"])
        for name, group in file["results"].items():
            np.testing.assert_array_equal(variables[name], group[group.attrs.get("signal", "value")])
        np.testing.assert_array_equal(rows["average"], file["results/average/value"])
        assert table(result=GOLDEN)["some"].tolist() == file["results/some/values"][:].tolist()
    assert "elements of 32767 are exported as numbers" in export(cpu, "old.csv", "falling", result=GOLDEN)


@pytest.mark.parametrize("suffix", ["csv", "nc"])
def test_overwriting(cpu, suffix):
    name, data = f"x.{suffix}", f"data.{suffix}"
    cpu.run({"inputs": cpu.write_data({"x": np.arange(9000.0)}, data), "stages": {"s": saved("x")}})
    (cpu.folder / name).write_text("mine")
    assert "give --force" in export(cpu, name, code=4)
    small_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    before = cpu.names()
    done = cpu.call("export", "out.h5", "-o", name, "--force", **small_disk)
    assert done.returncode == 4 and "File too large" in done.stderr
    assert (cpu.folder / name).read_text() == "mine" and cpu.names() == before
    export(cpu, name, "--force")
    export(cpu, name, code=4)
    (cpu.folder / f"link.{suffix}").symlink_to("out.h5")
    for source in data, f"link.{suffix}":
        assert "is an input" in export(cpu, source, "--force", code=4)
    assert cpu.call("export", "out.h5", "-o", f"new/folder/{name}").returncode == 0
    assert (cpu.folder / "new/folder" / name).exists()


def test_bad_calls(cpu):
    run(cpu, {"s": {"op": "compute", "input": "x"}}, x=np.arange(3))
    assert "must end in .csv or .nc" in export(cpu, "x.txt", code=2)
    assert "no stage saved any values" in export(cpu, "x.nc", code=3)
    assert "is not a ppipe result" in export(cpu, "x.nc", result="data.h5", code=3)
    assert cpu.call("export", "out.h5").returncode == 2
    done = cpu.call("run", "job.yaml", "-o", "x.CSV", "--device", "cpu")
    assert done.returncode == 0 and "ppipe export" in done.stderr and h5py.is_hdf5(cpu.folder / "x.CSV")


def test_a_damaged_chunk_fails_the_export(cpu):
    run(cpu, {"s": saved("x", compress="gzip")}, x=np.arange(5000.0))
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        file["results/s/values"].id.write_direct_chunk((0,), b"not gzip")
    for name in "x.csv", "x.nc":
        assert "/results/s/values cannot be read" in export(cpu, name, code=3)


def enlarge(cpu, shape):
    """A result of zeros that takes no space."""
    run(cpu, {"s": saved("x")}, x=np.arange(3.0))
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        del file["results/s/values"]
        file["results/s"].create_dataset("values", shape, "f8")


@pytest.mark.limits
def test_memory_does_not_grow(cpu):
    enlarge(cpu, (2, 2**23))
    command = [
        sys.executable,
        "-S",
        "-c",
        MEASURE,
        *cpu.backends[0].command,
        "export",
        "out.h5",
        "-o",
        "x.nc",
    ]
    status, peak_kib = map(int, subprocess.check_output(command, cwd=cpu.folder).split())
    assert status == 0 and peak_kib < 64 * 1024 and (cpu.folder / "x.nc").stat().st_size > 2**27
    (cpu.folder / "x.nc").unlink()


def test_an_interrupted_export_leaves_nothing(cpu):
    """The result is far larger than memory."""
    enlarge(cpu, (2**38, 2))
    before = cpu.names()
    with subprocess.Popen(
        [*cpu.backends[0].command, "export", "out.h5", "-o", "x.csv"], cwd=cpu.folder
    ) as process:
        while process.poll() is None and not any(
            path.stat().st_size for path in cpu.folder.glob(".x.csv.ppipe/*")
        ):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 75 and cpu.names() == before
