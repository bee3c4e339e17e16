"""index() lines up with the very axis that it came from. The arrays are cubes, so no shape can tell."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reading import notes_of

RNG = np.random.default_rng(0)
C, Q, V = (RNG.integers(1, 100, (4,) * rank) for rank in (3, 2, 1))
AT = np.indices(C.shape)


def run(ppipe, **stages):
    inputs = ppipe.write_data({"c": C, "q": Q, "v": V, "pitch": np.int64(3)})
    return ppipe.run({"inputs": inputs, "stages": stages})["s"]


FORMULAS = {
    "c[:, 0] + index(c, 0)": (C + AT[0])[:, 0],
    "c[:, :, 0] + index(c, 1)": (C + AT[1])[:, :, 0],
    "c[:, :, 0] + index(c, 0) + 10 * index(c, 1)": (C + AT[0] + 10 * AT[1])[:, :, 0],
    "where(index(c, 1) > 1, c[:, :, 0], index(c, 0))": np.where(AT[1] > 1, C, AT[0])[:, :, 0],
    "q[:, :, None] * c + index(q, 0)": Q[:, :, None] * C + AT[0],
    "q[:, :, None] * c + (10 * index(q, 0) + index(q, 1))": Q[:, :, None] * C + 10 * AT[0] + AT[1],
    "c * v[:, None] + index(v, 0)": C * V[:, None] + AT[1],
    "c + index(c[:, :, 0], 1)": C + AT[1],
    "c + index(q, 0)": C + AT[1],
    "peak + index(c, 0) + c": C.max(1)[:, None] + AT[0] + C,
    "c + index(peak, 0)": C + AT[0],
    "grouped + index(c, 1)": C.sum(0) + AT[1, :1],
    "grouped.count + index(grouped, 1)": 4 + AT[1, :1],
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_index_finds_its_axis(ppipe, formula):
    got = run(
        ppipe,
        peak={"op": "max", "input": "c", "axis": 1},
        grouped={"op": "sum", "input": "c", "axis": 0, "by": "v * 0"},
        s={"op": "compute", "input": formula, "save": "values"},
    )
    assert_array_equal(got["values"], FORMULAS[formula], strict=True)


def test_where_finds_its_axis_after_a_subscript(ppipe):
    got = run(ppipe, s={"op": "sum", "input": "c[:, :, 0]", "where": "index(c, 1) == 2"})
    assert got["value"] == C[:, 2, 0].sum()


def test_an_index_of_another_array_takes_the_reduced_axes(ppipe):
    got = run(ppipe, s={"op": "sum", "input": "c", "axis": 0, "by": "index(v, 0) // 2"})
    assert_array_equal(got["value"], C.reshape(2, 2, 4, 4).sum(1))
    got = run(ppipe, s={"op": "sum", "input": "c", "axis": [0, 1], "weights": "q * index(q, 0)"})
    assert_array_equal(got["value"], (C * Q[:, :, None] * AT[0]).sum((0, 1)))


def test_an_index_of_the_input_keeps_to_its_axis(ppipe):
    got = run(ppipe, s={"op": "sum", "input": "c * v[:, None]", "axis": 0, "weights": "index(v, 0)"})
    assert_array_equal(got["value"], (C * V[:, None] * AT[1]).sum(0))


def test_a_scaled_coordinate_broadcasts_to_its_weights(ppipe):
    got = run(ppipe, s={"op": "mean", "input": "index(c, 2) * pitch", "axis": [1, 2], "weights": "c"})
    assert_array_equal(got["value"], (C * AT[2] * 3).sum((1, 2)) / C.sum((1, 2)))


def test_a_wrong_axis_is_blamed_where_it_stands(ppipe):
    job = {"inputs": ppipe.write_data({"c": C}), "stages": {"s": {"op": "max", "input": "1 + index(c, c)"}}}
    assert 'column 14 of "1 + index(c, c)"' in ppipe.fail(job, 3)


def test_an_index_of_a_dropped_axis_brings_it_back(ppipe):
    got = run(ppipe, s={"op": "compute", "input": "c[:, :, 0] * index(c, 2)", "save": "values"})
    assert_array_equal(got["values"], C[:, :, :1] * AT[2], strict=True)


def test_an_index_makes_no_grid_with_an_array_of_other_lengths(cpu):
    inputs = cpu.write_data({"frames": np.ones((6, 5, 7)), "xy": np.ones((6, 2))})
    job = {"inputs": inputs, "stages": {"s": {"op": "sum", "input": "xy * (index(frames, 0) == 0)"}}}
    assert "do not broadcast" in cpu.fail(job, 3)


HITS = {
    "peak": {"op": "max", "input": "q", "axis": 1},
    "hits": {"op": "take", "input": "q", "where": "peak > 0"},
    "peaks": {"op": "take", "input": "peak", "where": "peak > 0"},
}


@pytest.mark.parametrize(
    ("stage", "is_doubtful"),
    [
        ({"input": "c", "by": "source(v)"}, True),
        ({"input": "c", "where": "index(v, 0) < 2"}, True),
        ({"input": "c * index(v, 0)"}, True),
        ({"input": "hits / peaks"}, True),
        ({"input": "hits / peaks[:, None]"}, False),
        ({"input": "c * index(q, 1)"}, False),
    ],
)
def test_a_guess_among_equal_lengths_gives_a_note(cpu, stage, is_doubtful):
    job = {"inputs": cpu.write_data({"c": C, "q": Q, "v": V}), "stages": HITS | {"s": {"op": "sum", **stage}}}
    assert ["would fit axis 0 too" in note for note in notes_of(cpu, job)] == [True] * is_doubtful


def test_take_refuses_a_condition_for_each_column(cpu):
    stages = {
        "top": {"op": "max", "input": "q", "axis": 0},
        "s": {"op": "take", "input": "q", "where": "top > 5"},
    }
    assert "runs along axis 1" in cpu.fail({"inputs": cpu.write_data({"q": Q}), "stages": stages}, 3)
