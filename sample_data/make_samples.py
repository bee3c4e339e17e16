#!/usr/bin/env python3
"""Makes the sample files: small and synthetic, but laid out as the real ones are.

usage: make_samples.py [FOLDER]
"""

import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

LAT, LON = np.linspace(40, 55, 6), np.linspace(0, 21, 8)
GZIP = {"compression": "gzip", "shuffle": True}


def quickstart(folder: Path, rng: np.random.Generator) -> None:
    """A signal with rare bursts, and three objectives of 2,000 designs."""
    signal = rng.gamma(2, 60_000, 32_768) * np.linspace(0.8, 1.3, 32_768)
    cost, weight = rng.random((2, 2000))
    strength = cost * weight + 0.1 * rng.random(2000)
    with h5py.File(folder / "quickstart.h5", "w") as file:
        file["detector/signal"] = signal.astype("i4")
        file["objectives"] = np.stack([cost, weight, strength], 1).astype("f4")


def label_axes(field: h5py.Dataset, first_day: int) -> None:
    axes = [
        ("time", first_day + np.arange(len(field), dtype="i4"), "days since 2019-01-01"),
        ("lat", LAT, "degrees_north"),
        ("lon", LON, "degrees_east"),
    ]
    for axis, (name, values, units) in enumerate(axes):
        scale = field.file.create_dataset(name, data=values)
        scale.attrs["units"] = np.bytes_(units)
        scale.make_scale(name)
        field.dims[axis].attach_scale(scale)


def climate(folder: Path, rng: np.random.Generator) -> None:
    """netCDF-4: a file a year, each packed to int16 with a scale of its own, and a sea of fill values."""
    first_day = 0
    for year, days in [(2019, 365), (2020, 366), (2021, 365)]:
        season = -11 * np.cos(2 * np.pi * np.arange(days) / days)[:, None, None]
        kelvin = 318 - 0.55 * LAT[:, None] + season + rng.normal(0, 3, (days, 6, 8))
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
            label_axes(tasmax, first_day)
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


def rain(folder: Path, rng: np.random.Generator) -> None:
    """netCDF-4: three years of daily totals in one file. The south is drier, most of all in summer."""
    summer = -np.cos(2 * np.pi * np.arange(1096) / 365.25)[:, None, None]
    is_wet = rng.random((1096, 6, 8)) < 0.02 * (LAT[:, None] - 30) - 0.15 * summer
    with h5py.File(folder / "rain.nc", "w") as file:
        millimetres = (is_wet * rng.gamma(0.9, 7, is_wet.shape) * 4).round() / 4
        pr = file.create_dataset("pr", data=millimetres.astype("f4"), chunks=(274, 6, 8), **GZIP)
        pr.attrs["units"] = np.bytes_("mm")
        label_axes(pr, 0)


def pump_probe(folder: Path, rng: np.random.Generator) -> None:
    """An integrating detector with four memory cells, whose rows drift. The ring shrinks after the pump."""
    y, x = np.mgrid[:24, :32]
    pedestals = rng.normal(1000, 8, y.shape) + rng.normal(0, 3, (4, *y.shape))
    gain, delay = rng.normal(0.1, 0.005, y.shape), rng.uniform(-1, 3, 48)
    ring = (9 - 3 * (1 - np.exp(-np.maximum(delay, 0))))[:, None, None]
    photons = rng.poisson(12 * np.exp(-((np.hypot(y - 12, x - 16) - ring) ** 2) / 2))
    with h5py.File(folder / "pump_probe.h5", "w") as file:
        for name, signal in [("dark", np.zeros((32, *y.shape))), ("run", photons / gain)]:
            cell = np.arange(len(signal), dtype="u2") % 4
            noise = rng.normal(0, 2, signal.shape) + rng.normal(0, 3, (len(signal), 24, 1))
            frames = (signal + pedestals[cell] + noise).round().astype("u2")
            file.create_dataset(f"{name}/frames", data=frames, chunks=(4, 24, 32), **GZIP)
            file[f"{name}/cell"] = cell
        file["run/delay"], file["gain"] = delay, gain.astype("f4")
        file["run/delay"].attrs["units"] = "ps"


def eiger(folder: Path, rng: np.random.Generator) -> None:
    """A master that links to its data files. One frame in five has hit a crystal, and has Bragg peaks."""
    y, x = np.mgrid[:32, :32]
    rate = np.full((30, 32, 32), 0.05)
    for frame in rng.choice(30, 6, replace=False):
        for row, column in rng.uniform(1, 31, (9, 2)):
            rate[frame] += rng.uniform(30, 90) * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 1.2)
    frames = rng.poisson(rate).astype("u2")
    frames[:, 15:17] = 65535
    with h5py.File(folder / "crystals_master.h5", "w") as master:
        for number, part in enumerate(np.split(frames, [20]), 1):
            name = f"crystals_data_{number:06}.h5"
            master[f"entry/data/data_{number:06}"] = h5py.ExternalLink(name, "/entry/data/data")
            with h5py.File(folder / name, "w") as file:
                file.create_dataset(
                    "entry/data/data", data=part, chunks=(1, 32, 32), **hdf5plugin.Bitshuffle()
                )


def tomography(folder: Path, rng: np.random.Generator) -> None:
    """Data Exchange: projections of two balls, with flat and dark fields. The beam has stripes."""
    angle, y, x = np.ogrid[0 : np.pi : 12j, -16:16, -20:20]
    depth = sum(
        np.sqrt(np.maximum(0, size**2 - (y - height) ** 2 - (x - offset * np.cos(angle)) ** 2))
        for size, height, offset in [(9, 3, 7), (5, -8, -11)]
    )
    beam = 1500 * (1 + 0.3 * np.sin(y)) * np.exp(-(x**2) / 900)
    light = {
        "data": beam * np.exp(-depth / 10),
        "data_white": beam.repeat(4, 0),
        "data_dark": 0 * beam.repeat(4, 0),
    }
    with h5py.File(folder / "tomography.h5", "w") as file:
        for name, rate in light.items():
            file.create_dataset(f"exchange/{name}", data=rng.poisson(100 + rate).astype("u2"), **GZIP)


def stem(folder: Path, rng: np.random.Generator) -> None:
    """4D-STEM: a diffraction pattern for each probe position. Atoms scatter the beam, and deflect it."""
    y, x, ky, kx = np.ogrid[:14, :14, -8:8, -8:8]
    atoms = (np.sin(y * np.pi / 7) * np.sin(x * np.pi / 7)) ** 2
    radius = np.hypot(ky - np.gradient(atoms, axis=0) * 2, kx - np.gradient(atoms, axis=1) * 2)
    rate = 12 * (1 - 0.6 * atoms) / (1 + np.exp(3 * (radius - 3))) + 0.8 * atoms
    with h5py.File(folder / "stem.h5", "w") as file:
        file.create_dataset("patterns", data=rng.poisson(rate).astype("u1"), chunks=(1, 14, 16, 16), **GZIP)


def ion_channel(folder: Path, rng: np.random.Generator) -> None:
    """A current that drifts, and jumps while the channel is open."""
    dwells = np.stack([rng.exponential(200, 60), rng.exponential(15, 60)], 1).astype(int).ravel() + 2
    is_open = np.repeat(np.arange(len(dwells)) % 2, dwells)[:8000]
    current = 10 * is_open + np.sin(np.arange(8000) / 900) + rng.normal(0, 0.5, 8000)
    with h5py.File(folder / "channel.h5", "w") as file:
        file.create_dataset("current", data=((current * 64).round() / 64).astype("f4"), **GZIP)
        file["current"].attrs["units"] = "pA"


def nanopore(folder: Path, rng: np.random.Generator) -> None:
    """A group for each read, with a trace of its own length."""
    with h5py.File(folder / "reads.h5", "w") as file:
        for number in range(12):
            trace = rng.normal(rng.uniform(400, 600), 60, rng.integers(50, 400))
            file[f"read_{number}/Raw/Signal"] = trace.astype("i2")
            file[f"read_{number}/Raw"].attrs["start_time"] = 4000 * number + rng.integers(3000)


def muons(folder: Path, rng: np.random.Generator) -> None:
    """A group of columns, with a pair of muons in each event. Most come from a Z."""
    count = 1200
    mass = np.where(rng.random(count) < 0.7, rng.normal(91.2, 3, count), 40 + rng.exponential(40, count))
    eta, phi = rng.normal(0, 0.9, (2, count)), rng.uniform(-np.pi, np.pi, count)
    apart, balance = rng.normal(np.pi, 0.4, count), rng.uniform(1, 1.25, count)
    pt = mass / np.sqrt(2 * (np.cosh(eta[0] - eta[1]) - np.cos(apart)))
    columns = {"pt1": pt * balance, "eta1": eta[0], "phi1": phi}
    columns |= {"pt2": pt / balance, "eta2": eta[1], "phi2": (phi + apart + np.pi) % (2 * np.pi) - np.pi}
    with h5py.File(folder / "muons.h5", "w") as file:
        for name, column in columns.items():
            file[f"events/{name}"] = column.astype("f4")
        fired = rng.random((count, 3)) < [0.5, 0.9, 0.1]
        file["events/trigger"] = fired @ np.array([1 << 0, 1 << 40, 1 << 63], "u8")


def halos(folder: Path, rng: np.random.Generator) -> None:
    """Particles in a periodic box. Most belong to a halo, and one halo lies across a corner."""
    ids, centres = np.sort(rng.integers(10**12, 10**15, 12)), rng.uniform(0, 100, (12, 3))
    centres[0] = [0.5, 99.5, 50]
    halo = rng.zipf(1.3, 2000) % 12
    position = centres[halo] + rng.normal(0, 1, (2000, 3)) * rng.lognormal(0, 0.6, (2000, 1))
    is_free = rng.random(2000) < 0.2
    position[is_free] = rng.uniform(0, 100, (is_free.sum(), 3))
    with h5py.File(folder / "box.hdf5", "w") as file:
        file.create_group("Header").attrs["BoxSize"] = 100.0
        file["PartType0/Coordinates"] = (position % 100).astype("f4")
        file["PartType0/Masses"] = rng.uniform(0.5, 2, 2000).astype("f4")
        file["PartType0/Temperature"] = rng.lognormal(np.where(is_free, 9, 14), 1).astype("f4")
        file["PartType0/HaloID"] = np.where(is_free, -1, ids[halo])


def beams(folder: Path, rng: np.random.Generator) -> None:
    """A group of columns: beams of three materials, which an enum names."""
    material = rng.integers(0, 3, 450)
    width, height = rng.uniform(20, 80, (2, 450))
    density, stiffness = np.array([[7.8, 2.7, 4.5], [200, 69, 115]])[:, material]
    with h5py.File(folder / "beams.h5", "w") as file:
        names = h5py.enum_dtype({"steel": 0, "aluminium": 1, "titanium": 2}, "u1")
        file.create_dataset("beams/material", data=material, dtype=names)
        file["beams/width"], file["beams/height"] = width.astype("f4"), height.astype("f4")
        file["beams/mass"] = density * width * height / 1000
        file["beams/sag"] = 4e9 / (stiffness * width * height**3)


def make_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    makers = [quickstart, climate, detector, simulation, design_sweep, signal, rain, pump_probe, eiger]
    for seed, make in enumerate([*makers, tomography, stem, ion_channel, nanopore, muons, halos, beams]):
        make(folder, np.random.default_rng(seed))


if __name__ == "__main__":
    make_all(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
