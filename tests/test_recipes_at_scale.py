"""The recipes are planned for data of real size, whose chunks are never written."""

import h5py
import numpy as np
import pytest
import yaml
from harness import ROOT

DAYS, FRAMES, ROWS = (365 * 30, 360, 720), (90_000, 512, 1024), 2 * 10**9
TASMAX = {"tasmax": (DAYS, "f4")}
XFEL = {
    "dark/frames": ((2000, *FRAMES[1:]), "u2"),
    "dark/cell": ((2000,), "u2"),
    "run/frames": (FRAMES, "u2"),
    "run/cell": (FRAMES[:1], "u2"),
    "run/delay": (FRAMES[:1], "f8"),
    "gain": (FRAMES[1:], "f4"),
}


def columns(group, names, dtype="f4"):
    return {f"{group}/{name}": ((ROWS,), dtype) for name in names.split()}


BOX = {"PartType0/Coordinates": ((ROWS, 3), "f4"), **columns("PartType0", "Masses Temperature")}
# The datasets, the memory that must do, and further settings.
JOBS = {
    "normals": (TASMAX, "8G"),
    "hot_days": (TASMAX, "1G"),
    "rain": ({"pr": (DAYS, "f4")}, "1G"),
    "darks": ({"dark/frames": ((1000, 2048, 2048), "u2")}, "4G"),
    "pedestals": (XFEL, "1G"),
    "scattering": (XFEL, "1G"),
    "hits": ({f"entry/data/data_{k:06}": ((10_000, 2167, 2070), "u2") for k in (1, 2)}, "1G"),
    "tomography": (
        {
            f"exchange/data{kind}": ((n, 2048, 2048), "u2")
            for kind, n in [("", 3000), ("_dark", 20), ("_white", 20)]
        },
        "1G",
    ),
    "stem": ({"patterns": ((512, 512, 256, 256), "u2")}, "1G"),
    "channel": ({"current": ((ROWS,), "f4")}, "1G"),
    "muons": (columns("events", "pt1 eta1 phi1 pt2 eta2 phi2") | columns("events", "trigger", "u8"), "1G"),
    "halos": (BOX | columns("PartType0", "HaloID", "i8"), "1G"),
    "density": (BOX, "8G", "--set=stages.grid.bins=512"),
    "materials": (columns("beams", "mass sag") | columns("beams", "material", "u1"), "1G"),
}


def write_empty(path, datasets):
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs["BoxSize"] = 100.0
        for name, (shape, dtype) in datasets.items():
            chunks = (2**20, *shape[1:]) if shape[0] == ROWS else (*[1] * (len(shape) - 2), *shape[-2:])
            data = file.create_dataset(name, shape, dtype, chunks=chunks, compression="gzip")
            for axis, label in enumerate(["time", "lat", "lon"] if shape == DAYS else []):
                file[label] = np.arange(shape[axis])
                file[label].make_scale(label)
                data.dims[axis].attach_scale(file[label])
        if "time" in file:
            file["time"].attrs["units"] = "days since 1991-01-01"


@pytest.mark.parametrize("name", JOBS)
def test_memory_is_bounded(cpu, name):
    datasets, memory, *settings = JOBS[name]
    write_empty(cpu.folder / "big.h5", datasets)
    config = yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_text())
    for keys in config["inputs"].values():
        keys["file"] = "big.h5"
    words = ["--device=cpu", "--threads=4", "--memory", memory, *settings]
    done = cpu.call("check", cpu.write_config(config), "-o", "out.h5", *words)
    assert done.returncode == 0, done.stderr
