"""Advice must not change what a job means."""

import numpy as np
import pytest


def job(cpu, **stages):
    return {
        "inputs": cpu.write_data({"x": np.ones((4, 5, 6)), "w": np.ones(4), "v": np.ones(5)}),
        "stages": stages,
    }


@pytest.mark.parametrize("stage", [{"op": "mode"}, {"op": "minmax"}, {"op": "compute", "input": "log1p(x)"}])
def test_a_word_with_its_own_meaning_is_not_corrected(cpu, stage):
    assert "did you mean" not in cpu.fail(job(cpu, s={"input": "x", **stage}), 2)


def test_a_slip_is_corrected(cpu):
    assert 'did you mean "mean"' in cpu.fail(job(cpu, s={"op": "maen", "input": "x"}), 2)


def test_saved_positions_are_not_the_stage_itself(cpu):
    hits = {"op": "filter-count", "input": "w", "save": "indices"}
    said = cpu.fail(job(cpu, hits=hits, s={"op": "take", "input": "x", "at": "hits.indices"}), 2)
    assert "cannot use it" in said and "itself" not in said


@pytest.mark.parametrize(
    ("stage", "subscript"),
    [
        ({"input": "x * w"}, "[:, None, None]"),
        ({"input": "v + x"}, "[:, None]"),
        ({"where": "v > 0"}, "[:, None]"),
    ],
)
def test_the_subscript_that_would_fit(cpu, stage, subscript):
    assert f"write {subscript} after" in cpu.fail(job(cpu, s={"op": "sum", "input": "x", **stage}), 3)


@pytest.mark.parametrize("where", ["x == 'muon'", 'x == "muon"'])
def test_text_cannot_be_compared(cpu, where):
    assert "text cannot be compared" in cpu.fail(job(cpu, s={"op": "sum", "input": "x", "where": where}), 2)


def test_the_summary_shows_a_single_computed_value(cpu):
    config = job(cpu, n={"op": "sum", "input": "x"}, share={"op": "compute", "input": "n / 960"})
    assert "value 0.125" in cpu.call("run", cpu.write_config(config), "-o", "out.h5").stdout.split("share")[1]


@pytest.mark.parametrize("control", "\u202e\u2066\u200f\u061c")
def test_a_mark_of_direction_is_escaped(cpu, control):
    config = job(cpu, s={"op": "max", "input": "x"})
    config["inputs"]["x"]["dataset"] = f"a{control}b"
    said = cpu.fail(config, 3)
    assert control not in said and "a" + "".join(f"\\x{byte:02x}" for byte in control.encode()) in said
