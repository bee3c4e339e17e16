"""What `init` offers from the files of detectors, MATLAB and radars, and what it says that it left out."""

import os

import h5py
import numpy as np
import yaml


def starter(cpu, name):
    """The config's text, its inputs, and the results of running it."""
    done = cpu.call("init", name)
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
