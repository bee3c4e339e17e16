#!/usr/bin/env python3
"""Makes the sample files: small and synthetic, but laid out as the real ones are.

usage: make_samples.py [FOLDER]
"""

import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np


def quickstart(folder: Path, rng: np.random.Generator) -> None:
    """A signal with rare bursts, and three objectives of 2,000 designs."""
    signal = rng.gamma(2, 60_000, 32_768) * np.linspace(0.8, 1.3, 32_768)
    cost, weight = rng.random((2, 2000))
    strength = cost * weight + 0.1 * rng.random(2000)
    with h5py.File(folder / "quickstart.h5", "w") as file:
        file["detector/signal"] = signal.astype("i4")
        file["objectives"] = np.stack([cost, weight, strength], 1).astype("f4")


def climate(folder: Path, rng: np.random.Generator) -> None:
    """netCDF-4: a file a year, each packed to int16 with a scale of its own, and a sea of fill values."""
    lat, lon = np.linspace(40, 55, 6), np.linspace(0, 21, 8)
    first_day = 0
    for year, days in [(2019, 365), (2020, 366), (2021, 365)]:
        season = -11 * np.cos(2 * np.pi * np.arange(days) / days)[:, None, None]
        kelvin = 318 - 0.55 * lat[:, None] + season + rng.normal(0, 3, (days, 6, 8))
        scale, offset = np.ptp(kelvin) / 6000, kelvin.mean()
        packed = np.round((kelvin - offset) / scale).astype("i2")
        packed[:, :2, :2] = -32767
        with h5py.File(folder / f"tasmax_{year}.nc", "w") as file:
            tasmax = file.create_dataset(
                "tasmax", data=packed, chunks=(days, 3, 4), compression="gzip", shuffle=True, fillvalue=-32767
            )
            tasmax.attrs.update(
                _FillValue=np.int16(-32767), scale_factor=scale, add_offset=offset, units=np.bytes_("K")
            )
            axes = [
                ("time", first_day + np.arange(days, dtype="i4"), "days since 2019-01-01"),
                ("lat", lat, "degrees_north"),
                ("lon", lon, "degrees_east"),
            ]
            for axis, (name, values, units) in enumerate(axes):
                file[name] = values
                file[name].attrs["units"] = np.bytes_(units)
                file[name].make_scale(name)
                tasmax.dims[axis].attach_scale(file[name])
        first_day += days


def detector(folder: Path, rng: np.random.Generator) -> None:
    """NeXus: a frame a chunk, bitshuffle+LZ4, 65535 in the gap between modules, and a mask of bad pixels."""
    y, x = np.mgrid[:48, :64]
    rate = 0.3 + 4 * np.exp(-((np.hypot(y - 24, x - 32) - 14) ** 2) / 4)
    rate[[5, 40], [9, 50]] = 400
    mask = (rng.random(rate.shape) < 0.01).astype("u4")
    rate[mask > 0] = 3000
    frames = rng.poisson(rate * rng.uniform(0.6, 1.6, (40, 1, 1))).astype("u2")
    frames[:, 23:25] = 65535
    with h5py.File(folder / "frames.h5", "w") as file:
        file.create_dataset("entry/data/data", data=frames, chunks=(1, 48, 64), **hdf5plugin.Bitshuffle())
        file["entry/instrument/detector/pixel_mask"] = mask


def simulation(folder: Path, rng: np.random.Generator) -> None:
    """Gadget style: one snapshot in many files. A file with no gas lacks the group."""
    for number, (cells, halos) in enumerate([(900, 300), (0, 120), (1400, 0), (0, 0), (700, 450)]):
        with h5py.File(folder / f"snap.{number * 3}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(HubbleParam=0.6774, UnitMass_in_Msun=1e10)
            file["Group/GroupMass"] = (rng.pareto(0.9, halos) + 1).astype("f4")
            if cells:
                density = rng.lognormal(-6, 2.5, cells)
                file["PartType0/Density"] = density.astype("f4")
                file["PartType0/Temperature"] = (3e5 * density**0.3 * rng.lognormal(0, 1, cells)).astype("f4")
                file["PartType0/Masses"] = rng.uniform(5e-4, 2e-3, cells).astype("f4")


def design_sweep(folder: Path, rng: np.random.Generator) -> None:
    """A compound table. Runs that failed have NaN for their outputs."""
    fields = [
        ("run", "i4"),
        ("span", "f4"),
        ("spars", "u1"),
        ("mass", "f8"),
        ("lift", "f4"),
        ("stress", "f4"),
    ]
    table = np.zeros(1500, fields)
    table["run"] = 1000 + np.arange(len(table))
    table["span"], table["spars"] = rng.uniform(8, 20, len(table)), rng.integers(2, 7, len(table))
    table["mass"] = table["span"] * (20 + 6.0 * table["spars"]) * rng.uniform(0.9, 1.1, len(table))
    table["lift"] = 3 * table["span"] ** 1.3 * rng.uniform(0.85, 1.1, len(table))
    table["stress"] = 4.5 * table["span"] ** 2 / table["spars"]
    for output in ["mass", "lift", "stress"]:
        table[output][::23] = np.nan
    with h5py.File(folder / "sweep.h5", "w") as file:
        file.create_dataset("runs", data=table, chunks=(256,), compression="gzip")


def signal(folder: Path, rng: np.random.Generator) -> None:
    with h5py.File(folder / "trace.h5", "w") as file:
        file["voltage"] = np.cumsum(rng.normal(0.002, 0.1, 20_000)).astype("f4")
        file["voltage"].attrs["units"] = "V"


def make_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed, make in enumerate([quickstart, climate, detector, simulation, design_sweep, signal]):
        make(folder, np.random.default_rng(seed))


if __name__ == "__main__":
    make_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
