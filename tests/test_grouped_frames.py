"""Groups and blocks of frames that are large enough for the fast kernels."""

import math

import numpy as np
import pytest
from grouping import NAN, each_op, expect, small, verify

# Large frames, of values whose sums are exact in float64


def frame_stages(**options):
    stages = each_op(["filter-count", "max", "sum", "mean", "var"], **options)
    stages["calibrated"] = {"op": "mean", "input": "(x - dark) * gain", **options}
    stages["weighted"] = {"op": "sum", "input": "x", "weights": "gain", **options}
    stages["histogram"] = {"op": "histogram", "input": "x", "edges": [0, 100, 999], **options}
    return stages


def frame_results(x, dark, gain, axis):
    """What frame_stages must give for one group, whose elements lie along the axis."""
    x, count = x.astype("i8"), x.shape[axis]
    return {
        ("filter_count", "count"): np.ones_like(x).sum(axis),
        ("max", "value"): x.max(axis),
        ("sum", "value"): x.sum(axis),
        ("mean", "value"): x.sum(axis) / count,
        ("var", "value"): (count * (x * x).sum(axis) - x.sum(axis) ** 2) / count**2,
        ("calibrated", "value"): ((x - dark) * gain).sum(axis) / count,
        ("weighted", "value"): (x * gain).sum(axis),
        ("histogram", "counts"): np.stack([(x < 100).sum(axis), (x >= 100).sum(axis)], -1),
    }


@pytest.fixture(params=["u2", "f4"])
def frames(request):
    rng, shape = np.random.default_rng(0), (203, 211)
    return {
        "x": rng.integers(0, 999, (7, *shape)).astype(request.param),
        "dark": (rng.integers(0, 4000, shape) / 8).astype("f4"),
        "gain": (rng.integers(1, 32, shape) / 16).astype("f4"),
    }


def expect_groups(got, groups, axis):
    for stage, name in groups[0]:
        expect(got[stage], **{name: np.stack([group[stage, name] for group in groups], axis)})


@pytest.mark.kernels
@pytest.mark.parametrize("batch", ["64K", "4M"])
def test_frames_with_a_key_for_each_pixel(ppipe, frames, batch):
    ring = np.hypot(*np.ogrid[-90:113, -100:111]).astype("i4")
    inputs = ppipe.write_data({**frames, "ring": ring})
    inputs["ring"]["missing"] = 50
    got = ppipe.run({"inputs": inputs, "stages": frame_stages(axis=[1, 2], by="ring")}, "--batch", batch)
    x, dark, gain = frames.values()
    masks = [ring == k for k in np.unique(ring) if k != 50]
    expect_groups(got, [frame_results(x[:, mask], dark[mask], gain[mask], 1) for mask in masks], 1)


@pytest.mark.kernels
@pytest.mark.parametrize("batch", ["64K", "4M"])
def test_frames_with_a_key_for_each_frame(ppipe, frames, batch):
    delay = np.array([0.5, -1, 0.5, NAN, 2, -1, 0.5])
    inputs = ppipe.write_data({**frames, "delay": delay})
    got = ppipe.run({"inputs": inputs, "stages": frame_stages(axis=0, by="delay")}, "--batch", batch)
    x, dark, gain = frames.values()
    expect_groups(got, [frame_results(x[delay == k], dark, gain, 0) for k in (-1, 0.5, 2)], 0)


@pytest.mark.kernels
def test_frames_in_blocks_and_by_pixel(ppipe, frames):
    stages = {f"b{n}": {"op": "sum", "input": "x", "axis": [1, 2], "block": n} for n in (2, 4, 7, 100)}
    got = ppipe.run({"inputs": ppipe.write_data(frames), "stages": stages | each_op(["var"], axis=0)})
    for name, stage in stages.items():
        sums = frames["x"].astype("f8")
        for axis in 1, 2:
            sums = np.add.reduceat(sums, range(0, sums.shape[axis], stage["block"]), axis)
        expect(got[name], value=sums)
    expect(got["var"], value=frame_results(*frames.values(), 0)["var", "value"])


@pytest.mark.parametrize(("frames", "groups"), [(1, 3), (5, 40), (7, 2000)])
def test_long_lanes_in_few_groups(ppipe, frames, groups):
    """A GPU sums these in shared memory."""
    rng = np.random.default_rng(groups)
    shape = frames, 67, 63
    along = {"axis": [1, 2], "by": "ring"}
    stages = {
        "calibrated": {"op": "mean", "input": "(u - dark) * gain", **along},
        "by_pixel": {"op": "mean", "input": "u * dark * 3", "axis": 0, "where": "gain > 0"},
        "masked": {"op": "mean", "input": "2 / (u - dark)", "where": "gain > 0", **along},
        "integers": {"op": "sum", "input": "u", **along},
        "wide": {"op": "sum", "input": "x", **along},
        "own_ids": {"op": "sum", "input": "x", "axis": [1, 2], "by": "u % 5"},
    }
    ring = rng.integers(0, groups, shape[1:]).astype("f4")
    dark = small(*shape[1:])
    ring[0, :9] = dark[0, 5:20] = NAN
    verify(
        ppipe,
        stages,
        u=rng.integers(0, 2**32, shape, "u4"),
        x=rng.normal(size=shape) * 10.0 ** rng.integers(-40, 40, shape),
        dark=dark,
        gain=rng.normal(size=shape[1:]),
        ring=ring,
    )


@pytest.mark.threads
def test_totals_that_outgrow_a_double_in_a_shared_state(ppipe):
    """One ring takes most of each frame, and the others' entries cross the pages that threads lock."""
    rng = np.random.default_rng(0)
    ring = np.maximum(np.arange(12_000) - 9000, 0)
    x = rng.uniform(1, 2, (60, ring.size)) * np.where(ring, 2.0**-20, 1)
    stages = {"s": {"op": "sum", "input": "x", "axis": 1, "by": "ring"}}
    got = ppipe.run({"inputs": ppipe.write_data({"x": x, "ring": ring}), "stages": stages}, "--threads", 3)
    expect(got["s"], value=np.column_stack([[math.fsum(row) for row in x[:, :9001]], x[:, 9001:]]))
