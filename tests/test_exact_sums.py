"""Every path of an exact sum: pairs, spills, wide integers, carries, and passes that sum lanes again."""

import functools
import math

import numpy as np
import pytest
from harness import Results, assert_same_bits
from oracle.exact import exact_sum
from processes import OFTEN, wait_for_change

LARGEST = np.finfo("f8").max
# What a pair of doubles cannot hold, and what then decides the rounding.
HARD = {
    "cancelled": [1e300, 1e150, 1.0, -1e300, 1e-200, -1e150],
    "above a tie": [1.0, 2.0**-53, 1e-300],
    "below a tie": [1.0 + 2.0**-52, 2.0**-53, -1e-300],
    "overflow on the way": [LARGEST, LARGEST, -LARGEST, -LARGEST / 2, 3.0],
    "overflow": [LARGEST, LARGEST / 2**53, 1.0],
    "nothing left": [1e300, 1e100, 1e-100, -1e100, -1e300, -1e-100],
    "subnormal": [1e200, 1.0, 5e-324, 15e-324, -1.0, -1e200],
    "borrow through every word": [1e305, 1e-30, -1e305, -1e-30, -5e-324, 1e100, -1e100],
    "infinity": [1e300, np.inf, 1e-300, 1.0],
    "both infinities": [np.inf, 1.0, -np.inf],
}


sum_of = functools.cache(exact_sum)


def hard_lanes(rng, lanes, length):
    """(length, lanes): each lane is one of HARD among missing values, shuffled, with a sign of its own."""
    rows = np.full((len(HARD), length), np.nan)
    for row, values in zip(rows, HARD.values(), strict=True):
        row[: len(values)] = values
    x = rows[np.arange(lanes) % len(HARD)] * rng.choice([-1, 1], (lanes, 1))
    return np.ascontiguousarray(rng.permuted(x, axis=1).T)


@pytest.mark.kernels
@pytest.mark.parametrize(("lanes", "passes"), [(40, 1), (1500, 2)])
def test_what_a_pair_cannot_hold(ppipe, lanes, passes):
    x = hard_lanes(np.random.default_rng(0), lanes, 9)
    stages = {
        "down": {"op": "sum", "input": "x", "axis": 0},
        "along": {"op": "mean", "input": "t", "axis": 1},
        "next": {"op": "max", "input": "down"},
    }
    assert ppipe.verify({"x": x, "t": x.T}, stages, "--batch", "4K").timings["passes"] == 2 * passes - 1


@pytest.mark.parametrize("largest", [1e250, np.inf])
@pytest.mark.parametrize("order", ["C", "F"], ids=["scattered", "sorted"])
def test_what_a_pair_cannot_hold_in_groups(ppipe, largest, order):
    """A block goes a plane at a time, unless it has a huge element or its keys come in runs."""
    x = np.clip(hard_lanes(np.random.default_rng(1), 700, 9), -largest, largest)
    arrays = {"x": x.ravel(order), "k": np.broadcast_to(np.arange(700) * 10**9, x.shape).ravel(order)}
    ppipe.verify(arrays, {"s": {"op": "mean", "input": "x", "by": "k", "where": "x != 3"}}, "--batch", "16K")


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_rows_of_any_exponents(ppipe, dtype):
    rng = np.random.default_rng(1)
    reach = np.finfo(dtype).maxexp - 4
    x = (rng.normal(size=(5, 4001)) * 2.0 ** rng.integers(-reach - 20, reach, (5, 4001))).astype(dtype)
    x[1, 2000:4000] = -x[1, :2000]
    x[2] = rng.normal(size=4001) * 2.0 ** rng.integers(0, 27, 4001)  # too wide for plain float64 sums
    x[3, ::7] = np.nan
    ppipe.verify(
        {"x": x}, {"rows": {"op": "sum", "input": "x", "axis": 1}, "all": {"op": "mean", "input": "x"}}
    )


@pytest.mark.kernels
def test_short_lanes_that_stream(ppipe):
    x = hard_lanes(np.random.default_rng(2), 17_000, 7).T
    results = ppipe.run(
        {"inputs": ppipe.write_data({"x": x}), "stages": {"s": {"op": "sum", "input": "x", "axis": 1}}}
    )
    np.testing.assert_array_equal(
        results["s"]["value"], [sum_of(tuple(np.sort(lane[lane == lane]))) for lane in x]
    )
    assert results.timings["passes"] == 1


@pytest.mark.threads
@pytest.mark.parametrize("bins", [50, 3000])
def test_weights(ppipe, bins):
    w = hard_lanes(np.random.default_rng(3), bins + 2, 8)
    x = np.broadcast_to(np.arange(-1, bins + 1) + 0.5, w.shape)
    stage = {"op": "histogram", "input": "x", "bins": bins, "range": [0, bins], "weights": "w"}
    ppipe.verify({"x": x, "w": w}, {"s": stage}, "--batch", "4K", "--threads", 3)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["i8", "u8", "u4"])
def test_integers_carry_into_a_second_word(ppipe, dtype):
    info = np.iinfo(dtype)
    x = np.random.default_rng(4).choice(np.array([info.min, info.max, info.max - 1, 1], dtype), (300, 70))
    stages = {f"axis_{a}": {"op": "mean", "input": "x", "axis": a} for a in (0, 1)}
    ppipe.verify({"x": x}, stages, "--batch", "4K", "--threads", 3)


def test_a_sum_that_fits_only_at_the_end(ppipe):
    x = np.repeat([2**63 - 1, 1 - 2**63, 5], [5000, 5000, 1])
    assert ppipe.stage(x, "--batch", "4K", op="sum")["value"] == 5


@pytest.mark.parametrize("lanes", [10, 20_000])
def test_an_overflow_names_its_lane(ppipe, lanes):
    x = np.ones((lanes, 2), "i8")
    x[7] = 2**62
    stage = {"op": "sum", "input": "x", "axis": 1, "save": "none"}
    config = {"inputs": ppipe.write_data({"x": x}), "stages": {"s": stage}}
    assert "the sum of lane 7 does not fit int64" in ppipe.fail(config, 3, "--batch", "4K")


def test_a_huge_range_stays_within_memory(ppipe):
    x = np.exp(-600 * np.random.default_rng(5).random((40, 100_000)))
    got = ppipe.stage(x, "--threads", 16, "--memory", "24M", op="sum", axis=0)["value"]
    assert got.tolist() == [math.fsum(lane) for lane in x.T.tolist()]


def many_passes(ppipe):
    x = hard_lanes(np.random.default_rng(6), 12_000, 40)
    stages = {"s": {"op": "sum", "input": "x", "axis": 0}, "m": {"op": "max", "input": "x"}}
    return {"inputs": ppipe.write_data({"x": x}), "stages": stages, "run": {"memory": "8M"}}


def test_little_memory_takes_more_passes(ppipe):
    config = many_passes(ppipe)
    roomy, tight = ppipe.run(config, "--memory", "1G"), ppipe.run(config)
    assert (roomy.timings["passes"], tight.timings["passes"] > 3) == (2, True)
    assert_same_bits(tight, roomy)


@pytest.mark.usefixtures("mpi")
def test_ranks_repeat_together(ppipe):
    config = many_passes(ppipe)
    assert_same_bits(ppipe.on_ranks(3).run(config, "--batch", "64K"), ppipe.only("cpu").run(config))


def test_a_repeated_pass_resumes(ppipe):
    expected = ppipe.only("cpu").run(many_passes(ppipe))
    (ppipe.folder / "out.h5").unlink()
    for _ in range(500):  # each run gets a few checkpoints further
        process = ppipe.start(*OFTEN, "--batch", "4K", "--threads", 1)
        for _ in range(6):
            wait_for_change(process, ppipe.folder / "out.h5.checkpoint")
        process.terminate()
        said = process.communicate()[1]
        if (ppipe.folder / "out.h5").exists():
            break
        assert process.returncode == 75 and "discarding" not in said, said
    assert_same_bits(Results(ppipe.folder / "out.h5"), expected)
