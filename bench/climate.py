"""Monthly means of ten years of daily fields, against CDO. Both times are whole-process CPU seconds."""

import shutil
import statistics
from pathlib import Path

import data
import h5py
import numpy as np
from measure import Bench, cpu_seconds_of_children, timed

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


def monthly_means(bench: Bench) -> None:
    source, target = daily_fields(bench.folder, int(3652 * bench.scale)), bench.folder / "cdo.nc"
    inputs = {"t": {"file": str(source), "dataset": "t"}}
    ours, theirs = [], []
    for _ in range(bench.repeats):
        timing = bench.ppipe(inputs, MONTHLY, "cpu", repeats=1, settings=("threads=1",))
        ours.append(timing.cpu)
        if bench.with_peers and shutil.which("cdo"):
            before = cpu_seconds_of_children()
            timed(["cdo", "-s", "monmean", source, target])
            theirs.append(cpu_seconds_of_children() - before)
            with h5py.File(target) as file:  # CDO writes float32
                if not np.allclose(file["t"], timing.results["s.value"], rtol=1e-6):
                    raise SystemExit("monthly means: the contenders disagree")
    seconds = statistics.median(ours)
    text = f"{seconds:.3f} CPU s"
    if theirs:
        cdo = statistics.median(theirs)
        text += f"; cdo monmean {cdo:.3f}; {cdo / seconds:.2f}x its speed"
    bench.report("monthly means of daily float32 fields, one thread", text)
