"""Groups that strain the memory, outlive a run, or are asked for wrongly."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from processes import finish, interrupt


def blank(ppipe, shape, **stages):
    """x takes no space, and k has a value for each of its rows."""
    inputs = ppipe.write_data({"k": np.arange(shape[0])})
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file.create_dataset("x", shape, "u1")
    return {"inputs": {**inputs, "x": {"file": "data.h5", "dataset": "x"}}, "stages": stages}


@pytest.mark.parametrize(
    ("key", "advice"),
    [
        ("k", "4,000 groups; to group by ranges, give it `bins`"),
        ({"value": "k", "bins": 3000}, "3,000 groups; give it fewer `bins`"),
        ({"value": "k", "bins": 2**24}, "16,777,216 groups; give it fewer `bins`"),  # the edges alone
        (["k % 2", {"value": "k", "bins": 3000}], "3,000 groups; give it fewer `bins`"),
    ],
    ids=str,
)
def test_the_advice_suits_the_key(ppipe, key, advice):
    job = blank(ppipe, (4000, 4000), s={"op": "mean", "input": "x", "axis": 0, "by": key})
    assert f'the key "k" of stage "s" makes {advice}' in ppipe.fail(job, 5, "--memory", "64M", "-q")


def test_an_innocent_key_is_not_blamed(ppipe):
    job = blank(
        ppipe,
        (4, 1000),
        few={"op": "mean", "input": "x", "by": {"value": "x", "bins": 2000, "range": [0, 9]}},
        large={"op": "histogram", "input": "x", "axis": 0, "bins": 100_000, "range": [0, 9]},
    )
    message = ppipe.fail(job, 5, "--memory", "64M", "-q")
    assert 'stage "large"' in message and "few" not in message


def test_bins_beside_the_key_are_shown_their_place(ppipe):
    job = blank(ppipe, (4,), s={"op": "mean", "input": "x", "by": "k", "bins": 2})
    assert "by: {value: ..., bins: ...}" in ppipe.fail(job, 2)


def test_check_names_a_key_as_it_was_written(cpu):
    first, second = {"op": "sum", "input": "x", "by": "k"}, {"op": "sum", "input": "a", "by": "a.count"}
    done = cpu.call("check", cpu.write_config(blank(cpu, (4,), a=first, b=second)), "-o", "out.h5")
    assert 'for stage "b": keys of a.count' in done.stdout


def test_the_deviation_of_times_is_a_duration(cpu):
    job = blank(cpu, (2,), s={"op": "std", "input": "k"})
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["k"].attrs.update(units="days since 2000-01-01", calendar="360_day")
    assert cpu.run(job)["s"]["value"] == 0.5
    with h5py.File(cpu.folder / "out.h5") as file:
        value, mean = file["results/s/value"].attrs, file["results/s/mean"].attrs
        assert (value["units"], "calendar" in value) == ("days", False)
        assert (mean["units"], mean["calendar"]) == ("days since 2000-01-01", "360_day")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_resumes_while_it_finds_the_keys(cpu, ranks, request):
    if ranks > 1:
        request.getfixturevalue("mpi")
    ids = np.iinfo("i8").min + np.arange(2_000_000) // 100 * (2**40 + 1)
    job = {
        "inputs": cpu.write_data({"x": ids}),
        "stages": {"s": {"op": "filter-count", "input": "x", "by": "x"}},
    }
    expected = cpu.run(job)
    assert_array_equal(expected["s"]["keys"], ids[::100])
    assert_array_equal(expected["s"]["count"], 100)
    (cpu.folder / "out.h5").unlink()
    interrupt(cpu)
    finish(cpu.on_ranks(ranks), expected, 1)


@pytest.mark.parametrize("lanes", [1, 3000])
def test_squares_that_vanish_are_not_taken_for_zeros(ppipe, lanes):
    x = np.tile([[0, 2.0**-600, 5e-324, 0.1], [0, -(2.0**-600), -5e-324, 0.1]], lanes)
    got = ppipe.stage(x, op="std", axis=0)
    assert_array_equal(got["value"], np.tile([0, 2.0**-600, 5e-324, 0], lanes))
