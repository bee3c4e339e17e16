"""Subscripts with ranges, on every kind of expression."""

import h5py
import numpy as np
import oracle
import pytest
from generators import random_settings
from harness import random_array

EARLIER = {
    "scan": {"op": "prefix-max", "input": "x", "axis": 0, "save": "none"},
    "along": {"op": "prefix-min", "input": "n", "axis": 2, "save": "none"},
    "lanes": {"op": "max", "input": "n", "axis": 2},
    "image": {"op": "sum", "input": "x", "axis": 0},
    "blocks": {"op": "mean", "input": "x", "axis": [1, 2], "block": 2},
    "spectrum": {"op": "histogram", "input": "x", "bins": 30},
    "groups": {"op": "max", "input": "x", "axis": 0, "by": "key"},
    "front": {"op": "skyline", "input": "p"},
    "rows": {"op": "take", "input": "x[1:4]", "at": "key % 4 - 1", "save": "none"},
    "best": {"op": "take", "input": "p", "at": "front.indices[1::2]"},
}
SUBJECTS = [
    *EARLIER,
    *["x", "n", "p", "spectrum.edges", "groups.keys", "lanes.index", "(x - image)", "(scan + n * w)"],
    *["(index(x, 0) * 100 + index(x, 2))", "(lanes[:, :, None] - along)", "(groups * w)", "ungroup(groups)"],
    "(groups.keys[1:] - groups.keys[:-1])",
]


def random_subscript(rng, shape):
    def item(extent):
        ends = [rng.choice(["", str(rng.integers(-extent - 2, extent + 3))]) for _ in range(2)]
        if extent and rng.random() < 0.15:
            return str(rng.integers(-extent, extent))
        return rng.choice([":", ":".join(ends), ":".join([*ends, str(rng.choice([1, 2, 3, 7, 2**62]))])])

    items = [item(extent) for extent in shape]
    first = rng.integers(len(shape) + 1)
    items[first : first + rng.integers(2)] = rng.choice(["...", "", "", ""], 1).tolist() if first else []
    items.insert(rng.integers(len(items) + 1), rng.choice(["None", "", "", ""]))
    return f"[{', '.join(filter(None, items)) or ':'}]"


@pytest.mark.threads
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.kernels), *range(1, 8)])
def test_random_slices(ppipe, seed):
    rng = np.random.default_rng(seed)
    shape = (23, 6, 9)
    arrays = {
        "x": random_array(rng, "f4", shape),
        "n": random_array(rng, "i2", shape, 0, 5),
        "w": random_array(rng, "u1", shape[2:], 0),
        "key": random_array(rng, "i4", shape[:1], 0, 9),
        "p": rng.random((200, 3)),
    }
    known = {name: oracle.Array.of(array, 2 if name == "n" else None) for name, array in arrays.items()}
    stages, names = dict(EARLIER), {}
    oracle.run(known, EARLIER, names)
    while len(stages) < len(EARLIER) + 50:
        text = str(rng.choice(SUBJECTS))
        try:
            for _ in range(rng.integers(1, 3)):
                text += random_subscript(rng, oracle.evaluate(text, names).data.shape)
                text = (
                    f"({text} + {rng.choice(['1', 'w[-1:]', 'key[2:3, None]', text])})"
                    if rng.random() < 0.3
                    else text
                )
            rank = oracle.evaluate(text, names).data.ndim
        except IndexError:
            continue
        axis = {"axis": int(rng.integers(rank))} if rank else {}
        ops = [{"op": "compute", "save": "values"}] * 2 + [
            {"op": "max", **axis},
            {"op": "prefix-min", **axis},
        ]
        stages[f"s{len(stages)}"] = {**ops[rng.integers(len(ops))], "input": text}
    storage = [{}, {"chunks": True, "compression": "gzip"}][seed % 2]
    ppipe.verify(arrays, stages, *random_settings(rng), markers={"n": 2}, **storage)


def test_slices_as_keys_masks_and_ends(ppipe):
    rng = np.random.default_rng(0)
    arrays = {"x": random_array(rng, "f8", (40, 30)), "k": random_array(rng, "i1", 100, 0, 3)}
    stages = {
        "h": {"op": "histogram", "input": "x[1:] - x[:-1]", "bins": 12, "range": [-50, 50]},
        "centres": {"op": "compute", "input": "(h.edges[1:] + h.edges[:-1]) / 2", "save": "values"},
        "mean": {"op": "mean", "input": "centres", "weights": "h"},
        "inner": {"op": "histogram", "input": "x", "range": ["h.edges[1:2]", "h.edges[-2:-1]"]},
        "by": {"op": "sum", "input": "x[::2]", "axis": 0, "by": "k[3::5]", "where": "k[-30:] > 0"},
        "late": {"op": "sum", "input": "by[1:]", "axis": 0, "weights": "by.keys[:-1]"},
        "pairs": {"op": "max", "input": "by[1:]", "axis": 0, "block": 2},
        "binned": {"op": "sum", "input": "x[1:-1:3, 5:]", "block": 4},
        "front": {"op": "skyline", "input": "x[10:, :6:2]"},
    }
    ppipe.verify(arrays, stages, "--batch", "4K")


def test_sliced_axes_keep_their_names_and_coordinates(ppipe):
    x = np.random.default_rng(0).random((20, 12, 12))
    axes = {"time": np.arange(20) * 11.0, "lat": np.arange(12) * -5.0, "lon": np.arange(12) * 30}
    inputs = ppipe.write_data({"x": x, "k": np.arange(20) // 2 * 3, **axes})
    with h5py.File(ppipe.folder / "data.h5", "a") as file:
        file["time"].attrs["units"] = "days since 2001-01-01"
        for axis, name in enumerate(axes):
            file[name].make_scale(name)
            file["x"].dims[axis].attach_scale(file[name])
    texts = {
        "part": "(2 * x[3::2])[-7:-1:2, 1:, :-1]",
        "steps": "scan[1:, 4] - scan[:-1, 4]",
        "one": "x[5:6, :0]",
        "late": "groups[-8:][1::3, 2:]",
        "times": "part.time",
        "months": "month(part.time)",
        "masked": "part * (part.lat < -20)",
        "by_name": "x[:, 1:, 1:] * lat[1:]",
        "step_times": "steps.time",
        "late_keys": "late.k",
        "sources": "source(part)",
    }
    stages = {
        "scan": {"op": "prefix-max", "input": "x", "axis": "time", "save": "none"},
        "groups": {"op": "max", "input": "x", "axis": "time", "by": "k"},
        **{name: {"op": "compute", "input": text, "save": "values"} for name, text in texts.items()},
        "peaks": {"op": "max", "input": "x[::10, 2:5]", "axis": "lon"},
    }
    results = ppipe.run({"inputs": inputs, "stages": stages}, "--batch", "4K")
    time, lat, lon = axes.values()
    part, keys = 2 * x[3::2][-7:-1:2, 1:, :-1], (np.arange(10) * 3)[-8:][1::3]
    for name, want in {
        "times": time[3::2][-7:-1:2],
        "months": [3, 5, 6],
        "masked": part * (lat[1:, None] < -20),
        "by_name": x[:, 1:, 1:] * lat[1:, None],
        "step_times": time[1:],
        "late_keys": keys,
        "sources": [0, 0, 0],
    }.items():
        np.testing.assert_array_equal(results[name]["values"], want, err_msg=name)
    with h5py.File(ppipe.folder / "out.h5") as file:
        for path, want in {
            "part/values": {"time": time[3::2][-7:-1:2], "lat": lat[1:], "lon": lon[:-1]},
            "steps/values": {"time": time[1:], "lon": lon},
            "one/values": {"time": time[5:6], "lat": lat[:0], "lon": lon},
            "late/values": {"k": keys, "lat": lat[2:], "lon": lon},
            "late_keys/values": {"k": keys},
            "peaks/value": {"time": time[::10], "lat": lat[2:5]},
            "peaks/index": {"time": time[::10], "lat": lat[2:5]},
        }.items():
            scales = [axis[0] for axis in file["results"][path].dims]
            got = [(scale.name.split("/")[-1], scale[()].tolist()) for scale in scales]
            assert got == [(name, values.tolist()) for name, values in want.items()], path


def test_a_slice_of_wide_rows_is_not_held(ppipe):
    x = np.random.default_rng(0).integers(0, 2**40, (60, 20_000))
    stages = {
        "scan": {"op": "prefix-max", "input": "x", "axis": 1, "save": "none"},
        "s": {"op": "compute", "input": "scan[:, ::2]", "save": "values"},
    }
    results = ppipe.run({"inputs": ppipe.write_data({"x": x}), "stages": stages}, "--memory", "4M")
    np.testing.assert_array_equal(results["s"]["values"], np.maximum.accumulate(x, 1)[:, ::2])


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (1, 5000), "compression": "lzf"}], ids=["plain", "chunks"]
)
def test_only_the_slice_is_read(ppipe, storage):
    x = np.random.default_rng(0).random((200, 5000))
    inputs = ppipe.write_data({"x": x}, **storage)
    for text in ["x[::10]", "(x * 2)[-20:]", "x[100:][::5]"]:
        results = ppipe.run({"inputs": inputs, "stages": {"s": {"op": "max", "input": text}}})
        assert results["s"]["value"] == eval(text).max()
        assert results.timings["bytes_read"] < 1.05 * x.nbytes / 10


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("x[::0]", 2, "must be positive"),
        ("x[1.5:]", 2, "a whole number"),
        ("x[:k]", 2, "a whole number"),
        ("x[]", 2, "a whole number"),
        ("x[1:2:3:4]", 2, '"]"'),
        ("x[..., ...]", 2, "only one"),
        ("x[1:, 1:]", 3, "too many subscripts"),
        ("x[1:] + x", 3, "do not broadcast"),
        ("g[1:] + g", 3, "does not broadcast"),
        ("g[3:][2]", 3, "out of range"),
    ],
)
def test_refusals(ppipe, text, code, said):
    stages = {"g": {"op": "max", "input": "x", "by": "x"}, "s": {"op": "max", "input": text}}
    assert said in ppipe.fail({"inputs": ppipe.write_data({"x": np.arange(5)}), "stages": stages}, code)
