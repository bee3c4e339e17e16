"""What `init` offers from the files of each field, and what it says that it left out."""

import os
import re
import uuid

import h5py
import numpy as np
import yaml


def starter(cpu, *names):
    """The config's text, its inputs, and the results of running it."""
    done = cpu.call("init", *names)
    assert done.returncode == 0, done.stderr
    return done.stdout, yaml.safe_load(done.stdout)["inputs"], cpu.run(done.stdout)


def test_an_eiger_master(cpu):
    with h5py.File(cpu.folder / "master.h5", "w") as file:
        file["entry/instrument/count_time"] = 0.1
        for k in 1, 2, 3:
            file[f"entry/data/data_{k:06}"] = h5py.ExternalLink(f"scan_data_{k:06}.h5", "entry/data/data")
    text, inputs, _ = starter(cpu, "master.h5")
    assert list(inputs) == ["count_time"]
    assert "/entry/data/data_000001 is a link to entry/data/data in scan_data_000001.h5" in text
    for k in 1, 2:
        cpu.write_data({"entry/data/data": np.full((4 - k, 5, 5), k, "u4")}, f"scan_data_{k:06}.h5")
    text, inputs, results = starter(cpu, "master.h5")
    assert list(inputs) == ["data", "count_time"] and "scan_data_000003.h5, which cannot be opened" in text
    assert (results["data_max"]["index"], results["data_max"]["n_elements"]) == (75, 125)
    assert "`missing: 4294967295`" in text


def test_matlab_text_and_handles_are_not_numbers(cpu):
    with h5py.File(cpu.folder / "data.mat", "w", userblock_size=512) as file:
        for name, kind in {"x": "double", "title": "char", "when": "datetime", "#refs#/a": "double"}.items():
            file.create_dataset(name, data=np.ones((3, 1), "u2")).attrs["MATLAB_class"] = np.bytes_(kind)
        file["when"].attrs["MATLAB_object_decode"] = 3
        file.create_dataset("cell", (1,), h5py.ref_dtype)
        file["table"] = np.zeros(2, [("name", "S3")])
    text, inputs, _ = starter(cpu, "data.mat")
    assert list(inputs) == ["x"]
    for line in [
        'MATLAB text: "/title"',
        'handles: "/when"',
        '"/#refs#/a"',
        'references: "/cell"',
        'text: "/table.name"',
    ]:
        assert line in text


def test_radar_codes(cpu):
    with h5py.File(cpu.folder / "radar.h5", "w") as file:
        file["dataset1/data1/data"] = np.array([[0, 10], [100, 255]], "u1")
        file.create_group("dataset1/data1/what").attrs.update(gain=0.5, offset=-32.0)
        file.create_group("dataset1/what").attrs.update(nodata=255.0, undetect=0.0)
    text, _, results = starter(cpu, "radar.h5")
    assert (results["data_min"]["value"], results["data_max"]["value"]) == (-27, 18)
    assert "gain and offset" in text and "nodata" in text


def test_names_in_latin_1(cpu):
    path = cpu.folder / os.fsdecode(b"donn\xe9es/\xe9t\xe9.h5")
    path.parent.mkdir()
    with h5py.File(path, "w") as file:
        file[b"temp\xe9rature"] = [3, 9]
    assert starter(cpu, path)[2]["temp_rature_max"]["value"] == 9


def test_a_detector_stack(cpu):
    frames = np.random.default_rng(0).integers(0, 99, (4, 6, 8)).astype("u2")
    frames[:, 3] = 65535
    with h5py.File(cpu.folder / "master.h5", "w") as file:
        file["entry/instrument/detector/beam_center_y"], file["entry/instrument/detector/beam_center_x"] = (
            1,
            2.5,
        )
        for k in 1, 2:
            file[f"entry/data/data_{k:06}"] = h5py.ExternalLink(f"part{k}.h5", "data")
            cpu.write_data({"data": frames[2 * k - 2 : 2 * k]}, f"part{k}.h5")
    _, inputs, results = starter(cpu, "master.h5")
    assert (inputs["data"]["dataset"], inputs["data"]["dims"]) == (
        "/entry/data/data_[0-9]*",
        ["frame", "y", "x"],
    )
    good = np.where(frames == 65535, np.nan, frames)
    np.testing.assert_array_equal(results["data_mean"]["value"], good.mean(0))
    np.testing.assert_array_equal(results["data_totals"]["value"], np.nansum(good, (1, 2)))
    y, x = np.mgrid[:6, :8]
    inner = np.hypot(y - 1, x - 2.5) < results["data_profile"]["key_edges"][1]
    np.testing.assert_array_equal(results["data_profile"]["value"][:, 0], np.nanmean(good[:, inner], 1))


def test_a_netcdf_series(cpu, needs):
    xarray, rng = needs("xarray"), np.random.default_rng(0)
    time = xarray.date_range("2009-01-01 12:00", periods=219, freq="5D", calendar="noleap", use_cftime=True)
    lat, lon = ("lat", [-10.0, 40, 70], {"units": "degrees_north"}), ("lon", [0, 90], {"units": "degree_E"})
    fields = {
        "tas": (("time", "lat", "lon"), rng.random((219, 3, 2))),
        "land": (("lat", "lon"), np.ones((3, 2))),
    }
    whole = xarray.Dataset(fields, {"time": time, "lat": lat, "lon": lon})
    for year, part in whole.groupby("time.year"):
        part.assign(land=whole.land).to_netcdf(cpu.folder / f"tas_{year % 100}.nc")
    text, inputs, results = starter(cpu, "tas_10.nc", "tas_11.nc", "tas_9.nc")
    assert list(inputs) == ["tas", "land"] and inputs["tas"]["file"].endswith("/tas_*.nc")
    assert results["land_max"]["n_elements"] == 6
    for name, want in {
        "mean": whole.tas.mean("time"),
        "annual": whole.tas.groupby("time.year").mean(),
        "climatology": whole.tas.groupby("time.month").mean(),
        "area_mean": whole.tas.weighted(np.cos(np.radians(whole.lat))).mean(["lat", "lon"]),
    }.items():
        np.testing.assert_allclose(results[f"tas_{name}"]["value"], want, rtol=1e-13)
    select = re.search("`(select: .*?)`", text)[1]
    hinted = text.replace("# tas_anomaly", "tas_anomaly").replace('"/tas"', f'"/tas", {select}')
    assert cpu.run(hinted)["tas_anomaly"]["values"].shape == whole.tas.shape


def test_files_that_no_glob_gives(cpu):
    for k, name in enumerate(["feb.h5", "jan.h5", "mar.h5"]):
        cpu.write_data({"image": np.full((16, 20), k)}, name)
    _, inputs, results = starter(cpu, "jan.h5", "feb.h5", "mar.h5")
    assert inputs["image"]["join"] == "stack" and results["image_totals"]["value"].tolist() == [320, 0, 640]


def test_a_file_of_reads(cpu):
    reads = {f"read_{uuid.UUID(int=k * 0xABCDE)}/Raw/Signal": np.arange(k + 1) for k in range(30)}
    cpu.write_data(reads | {f"odd{k}": np.ones(2, "f4" if k else "i1") for k in range(8)})
    _, inputs, results = starter(cpu, "data.h5")
    assert list(inputs) == ["Signal", *(f"odd{k}" for k in range(8))]
    assert inputs["Signal"]["dataset"] == "/read_*/Raw/Signal"
    assert sorted(results["Signal_means"]["value"]) == [k / 2 for k in range(30)]


def test_tables(cpu):
    runs = np.array([(1, 5, 7), (2, 4, 8), (3, 6, 9)], [("mass", "f8"), ("cost", "f4"), ("a b", "i1")])
    gas = {f"gas/{name}": np.arange(4) + k for k, name in enumerate(["id", "rho", "u"])}
    cpu.write_data({"runs": runs, "_i_runs/mass/sorted": np.arange(99), **gas})
    text, inputs, results = starter(cpu, "data.h5")
    assert list(inputs) == ["gas", "runs", "a_b"] and "PyTables" in text
    assert (results["rho_max"]["value"], results["cost_min"]["value"]) == (4, 4)
    assert cpu.run(text.replace("# runs_", "runs_"))["runs_best"]["a b"].tolist() == [7, 8]


def test_a_field_in_each_file_is_stacked(cpu, needs):
    for step in range(3):
        field = {"tas": (("lat", "lon"), np.full((2, 3), step))}
        coordinates = {"lat": [0, 10], "lon": [350, 0, 10], "time": step}
        needs("xarray").Dataset(field, coordinates).to_netcdf(cpu.folder / f"step{step}.nc")
    text, inputs, results = starter(cpu, "step?.nc")
    assert inputs["tas"]["join"] == "stack" and results["tas_max"]["index"] == 12
    assert "`select: {lat: [0, 10]}`" in text  # which the longitudes, out of order, would refuse
