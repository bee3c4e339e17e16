"""Monthly means of ten years of daily fields, against CDO."""

import subprocess
from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
from contest import Contest, Rival
from measure import Bench

MONTHLY = {
    "s": {
        "op": "mean",
        "input": "t",
        "axis": "time",
        "by": {"value": "t.time", "every": "month"},
        "save": "value",
    }
}


def daily_fields(folder: Path, days: int) -> Path:
    """netCDF-4 with float32 of (days, 192, 288), a day a chunk."""

    def make(part: Path) -> None:
        import netCDF4

        axes = {
            "time": (np.arange(days) + 0.5, "days since 2001-01-01"),
            "lat": (np.linspace(-90, 90, 192), "degrees_north"),
            "lon": (np.arange(288) * 1.25, "degrees_east"),
        }
        with netCDF4.Dataset(part, "w") as file:
            for name, (values, units) in axes.items():
                file.createDimension(name, None if name == "time" else len(values))
                file.createVariable(name, "f8", (name,))[:] = values
                file[name].units = units
            t = file.createVariable("t", "f4", tuple(axes), fill_value=np.float32(1e20))
            for day in range(days):
                t[day] = 285 + 8 * np.random.default_rng(day).standard_normal((192, 288), np.float32)

    return data.made(folder / f"daily_{days}.nc", make)


def monthly_means(bench: Bench) -> Contest:
    target = bench.folder / "cdo.nc"

    def written() -> Any:
        with h5py.File(target) as file:
            return file["t"][()]

    def in_cdo(t: h5py.Dataset) -> Any:
        subprocess.run(["cdo", "-s", "monmean", t.file.filename, target], check=True)
        return written

    files = {"t": daily_fields(bench.folder, int(3652 * bench.scale))}
    rivals = (Rival("CDO", "subprocess", in_cdo, 1e-6, program="cdo"),)
    return Contest("monthly means of daily float32 fields", files, MONTHLY, "s.value", None, rivals, "t")
