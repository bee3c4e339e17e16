"""Seeded random inputs: any values, in any of the ways that 0.1.0 can find them in files."""

import h5py
import hdf5plugin
import numpy as np
from harness import TYPES, random_array, special_values

CODECS = [
    {},
    {"compression": "gzip", "compression_opts": 1},
    {"compression": "gzip", "compression_opts": 1, "shuffle": True, "fletcher32": True},
    {"compression": "lzf"},
    dict(hdf5plugin.Bitshuffle()),
    dict(hdf5plugin.LZ4()),
    dict(hdf5plugin.Zstd()),
]


def hard_floats(rng, dtype, shape):
    """Values whose exact sums need more bits than two doubles have."""
    info = np.finfo(dtype)
    whole_range = np.ldexp(rng.uniform(-1, 1, shape), rng.integers(info.minexp - 20, info.maxexp, shape))
    plain = rng.normal(size=shape)
    match rng.integers(5):
        case 0:
            return whole_range
        case 1:
            return np.where(rng.random(shape) < 0.01, whole_range, plain)
        case 2:
            return np.exp(-rng.choice([40, 80, 600]) * rng.random(shape))
        case 3:  # large terms that cancel, and powers of two that make ties in rounding
            return rng.choice([-1, 1], shape) * 2.0 ** rng.choice([-110, -53, -52, 0, 0, 1, 53, 110], shape)
        case _:  # partial sums that overflow
            return rng.choice([info.max, -info.max, info.max / 2, 1], shape)


def random_values(rng, dtype, shape):
    kind, specials = rng.random(), rng.choice([0, 0, 0, 0.0005, 0.05])
    if kind < 0.45 or (dtype.kind != "f" and kind < 0.8):
        values = random_array(rng, dtype, shape, specials=0, spread=rng.choice([2, 9, 100]))
    elif dtype.kind != "f":
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    elif kind < 0.65:
        values = rng.normal(rng.choice([0, 1000]), 30, shape)
    else:
        values = hard_floats(rng, dtype, shape)
    values = np.asarray(values).astype(dtype)
    if rng.random() < 0.1:
        values = np.sort(values, axis=None).reshape(shape)
    return np.where(rng.random(shape) < specials, rng.choice(special_values(dtype), shape), values)


def random_layout(rng, shape):
    if 0 in shape or not shape or rng.random() < 0.4:
        return {}
    chunks = [1, *shape[1:]] if rng.random() < 0.4 else [int(rng.integers(1, n + 1)) for n in shape]
    while np.prod(shape) > 200 * np.prod(chunks):
        axis = int(np.argmax(np.divide(shape, chunks)))
        chunks[axis] = min(shape[axis], 2 * chunks[axis])
    return {"chunks": tuple(chunks), **CODECS[rng.integers(len(CODECS))]}


class Dataset:
    """An array, and the `keys` of an input that reads it once it is written."""

    def __init__(self, rng, name, shape, dtype=None):
        self.rng, self.name, self.shape = rng, name, shape
        self.dtype = np.dtype(dtype or rng.choice([*TYPES, *TYPES[-2:] * 3, np.dtype("u2")]))
        self.keys, self.attributes = {"file": "data.h5", "dataset": name}, {}
        if rng.random() < 0.3:
            self.keys["missing"] = [3, [0, 2], 1][rng.integers(3)]
        way = rng.random()
        if way < 0.08:
            self.attributes["_FillValue"] = self.dtype.type(2)
        if way < 0.04 and dtype is None:
            self.attributes.update(scale_factor=0.01, add_offset=273.15, units="K")
            self.keys["raw"] = bool(rng.random() < 0.3)
        elif 0.08 < way < 0.11 and self.dtype.kind == "i":
            self.attributes["_Unsigned"] = "true"
        elif 0.11 < way < 0.16:
            self.keys["field"] = "member"
        elif way > 0.8 and not shape:
            self.keys.update(dataset="/", attribute=name)
        elif way > 0.8 and shape[0] > 1:
            join = "stack" if shape[0] < 10 and shape[1:] and way > 0.9 else "concat"
            self.keys.update(file=f"{name}.*.h5", join=join)
            if rng.random() < 0.3:
                self.keys.update({"file": ["data.h5", self.keys["file"]], "skip-absent": True})
        self.is_integer = self.dtype.kind != "f" and "scale_factor" not in self.attributes

    def write(self, folder):
        values = random_values(self.rng, self.dtype, self.shape)
        with h5py.File(folder / "data.h5", "a") as file:
            if "attribute" in self.keys:
                file.attrs[self.name] = values
            elif "join" not in self.keys:
                self.store(file, values)
        if "join" in self.keys:
            cuts = np.sort(self.rng.integers(0, len(values) + 1, self.rng.integers(1, 4)))
            for k, part in enumerate(values if self.keys["join"] == "stack" else np.split(values, cuts)):
                with h5py.File(folder / f"{self.name}.{k}.h5", "w") as file:
                    self.store(file, part)

    def store(self, file, values):
        stored = values.astype(values.dtype.newbyteorder(">" if self.rng.random() < 0.1 else "<"))
        if "field" in self.keys:
            stored = np.zeros(values.shape, [("other", "u1"), ("member", stored.dtype)])
            stored["member"] = values
        dataset = file.create_dataset(self.name, data=stored, **random_layout(self.rng, values.shape))
        dataset.attrs.update(self.attributes)
