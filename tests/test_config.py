"""The config language: what it accepts, and what it says of the rest."""

import numpy as np
import pytest
from harness import assert_same_bits

PLAIN = """\
inputs:
  x: {file: data.h5, dataset: x}
stages:
  h:
    op: histogram
    input: x
    bins: 10
    range: [0, 1000000]
  c: {op: filter-count, input: x, where: x > 42}
"""
HEAD = "inputs:\n  x: {file: data.h5, dataset: x}\nstages:\n"


@pytest.fixture
def cpu(ppipe):
    ppipe.write_data({"x": np.arange(0, 10**6, 997), "no": [1]})
    return ppipe.only("cpu")


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.encode("utf-16"),
        b"\xfe\xff" + PLAIN.encode("utf-16-be"),
        "---\n# a comment\nversion: 1\n" + PLAIN.replace("\n", "  \n") + "...\n",
        PLAIN.replace("op: filter-count", "OP: Filter_Count").replace("stages", "Stages"),
        PLAIN.replace("10\n", "010\n").replace("1000000", "1_000_000"),
        PLAIN.replace("10\n", '"1e1"\n').replace("1000000", "1e6"),
        PLAIN.replace("x > 42", '"42 < x < .inf"'),
        PLAIN.replace("    op: histogram\n", "    <<: [{op: histogram, BINS: 3}, {op: max}]\n"),
        PLAIN.replace("10\n", "${PPIPE_TEST_BINS}\n").replace("data.h5", '"${PPIPE_TEST_UNSET:-data.h5}"'),
        PLAIN.replace("data.h5", "~/data.h5"),
    ],
    ids=[
        "bom_crlf",
        "utf16",
        "utf16be",
        "marks",
        "case",
        "digits",
        "quoted",
        "inf",
        "merge",
        "variables",
        "home",
    ],
)
def test_other_spellings_give_the_same_result(cpu, text):
    results = cpu.run(text, env={"PPIPE_TEST_BINS": "10", "HOME": str(cpu.folder)})
    assert "histogram" in results.provenance["config"]
    assert_same_bits(results, cpu.run(PLAIN))


def test_a_value_is_typed_by_its_key(cpu):
    results = cpu.run(
        "inputs: {log: {file: data.h5, dataset: no, raw: off}}\nstages: {max: {op: max, input: log(log)}}"
    )
    assert results["max"]["value"] == 0


def test_variables_stay_text(cpu):
    name = "a: [b] #$c.h5"
    (cpu.folder / "data.h5").rename(cpu.folder / name)
    for text, value in [("${F}", name), ("${F}$$c.h5", "a: [b] #")]:
        results = cpu.run(PLAIN.replace("data.h5", f'"{text}"'), env={"F": value})
        assert results["c"]["count"] == 1003
    assert_same_bits(cpu.run(results.provenance["resolved_config"]), results)


@pytest.mark.parametrize(
    ("stages", "place", "words"),
    [
        (
            "  s: {op: histogram, input: x, bin: 4}",
            "4:32",
            'stage "s": unknown key "bin"; did you mean "bins"?',
        ),
        ("  s: {op: histgram, input: x}", "4:11", 'did you mean "histogram"?'),
        ("  s: {input: x}", "4:6", '"op" is missing'),
        ("  s: {op: max}", "4:6", '"input" is missing'),
        ("  s: {op: max, input: x, Input: x}", "4:26", 'duplicate key "Input"'),
        ("  s: {op: max, input: x}\n  s: {op: min, input: x}", "5:3", 'duplicate key "s"'),
        ("  x: {op: max, input: x}", "4:3", "already the name of an input"),
        ("  2a: {op: max, input: x}", "4:3", "cannot be a name"),
        ("  not: {op: max, input: x}", "4:3", "cannot be a name"),
        ("  s: {op: max, input: t}\n  t: {op: max, input: x}", "4:23", "only the stages above it"),
        (
            "  peak: {op: max, input: x}\n  s: {op: max, input: x - peek}",
            "5:27",
            'did you mean "peak"? (column 5 of "x - peek")',
        ),
        ("  m: {op: max, input: x}\n  s: {op: max, input: m.indx}", "5:23", 'did you mean "index"?'),
        ("  m: {op: prefix-max, input: x}\n  s: {op: max, input: m.values}", "5:23", "by `save`"),
        ("  m: {op: filter-count, input: x, axis: 0}\n  s: {op: max, input: m}", "5:23", "write m.count"),
        ("  s: {op: max, input: x, where: x < 3 & x > 1}", "4:39", "write `and`"),
        ('  s: {op: max, input: "x +* 2"}', "4:27", "column 4"),
        ("  s: {op: max, input: x, where: x = 1}", "4:35", "write =="),
        ("  s: {op: max, input: sqr(x)}", "4:23", 'did you mean "sqrt"?'),
        ("  s: {op: max, input: x - max(x)}", "4:27", "max is a stage"),
        ('  s: {op: max, input: "x[::-1]"}', "4:26", "must be positive"),
        ("  s:\n    op: max\n    input: x\n    where: ! (x > 0)", "7:12", "tags are not allowed"),
        ("  s: {op: max, input: x[:, 0]}", "4:", "subscript in quotes"),
        ("  s: {op: max, input: minimum(x, 1)}", "4:34", "in quotes"),
        ("  s: {op: histogram, input: x, bins: ${N}}", "4:", "${VAR} in quotes"),
        (
            '  s: {op: histogram, input: x, bins: "${PPIPE_TEST_UNSET}"}',
            "4:38",
            "PPIPE_TEST_UNSET is not set",
        ),
        ("  s:\n\top: max", "5:1", "tab"),
        ("  s: {op: histogram, input: x, bins: 2.5}", "4:38", "a whole number"),
        ("  s: {op: histogram, input: x, bins: 0}", "4:38", "from 1 to"),
        ("  s: {op: histogram, input: x, bins: 16777217}", "4:38", "2^24"),
        ("  s: {op: histogram, input: x, range: [1, 1]}", "4:39", "do not strictly increase"),
        ("  s: {op: histogram, input: x, range: [0,5, 1]}", "4:39", "decimal point"),
        ("  s: {op: histogram, input: x, range: [0, 9], spacing: log}", "4:39", "positive"),
        ("  s: {op: histogram, input: x, edges: [0, 2, 2]}", "4:46", "strictly increase"),
        ("  s: {op: histogram, input: x, edges: [0, 2], bins: 1}", "4:53", "not both"),
        ("  s: {op: skyline, input: x, sense: mxa}", "4:37", 'did you mean "max"?'),
        ("  s: {op: skyline, input: [" + "x, " * 65 + "]}", "4:27", "64 columns"),
        ("  s: {op: prefix-max, input: x, exclusive: maybe}", "4:44", "true, false"),
        ('  s: {op: prefix-max, input: "x[:, None, None]", axis: [0, 2]}', "4:56", "adjacent"),
        ("  s: {op: take, input: x, at: 0, where: x > 0}", "4:41", "not both"),
        ("  s: {op: take, input: x}", "4:6", 'needs the key "at" or "where"'),
        ("  s: {op: max, input: \u201cx\u201d}", "4:23", "curly quotes"),
        ("  s:\n    op:\u00a0max\n    input: x", "6:", "no-break space"),
        ("  s: {op: max, input: x}\noutput:\u00a0a.h5\n", "7:", "no-break space"),
        ("  s: {op: max, input: x}\n```", "5:1", "Markdown"),
        ("  s: {op: max, input: x, where: }", "4:", "has no value"),
        ("  s: {op: max, input: x}\nversion: 2", "5:10", "version 1"),
        ("  s: {op: max, input: x}\nrun: {memory: lots}", "5:15", "a size"),
        ("  s: {op: max, input: x}\nrun: {batch: 100}", "5:14", "4K or more"),
    ],
)
def test_mistakes_are_placed_and_explained(cpu, stages, place, words):
    message = cpu.fail(HEAD + stages + "\n", 2)
    assert f"job.yaml:{place}" in message and words in message, message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("file: *.h5", "glob that starts with *"),
        ("slice: 1:", 'has a ":" in quotes'),
        ("slice: '::-1'", "must be positive"),
        ("slice: a", "cannot read the slice"),
    ],
)
def test_mistakes_in_inputs(cpu, line, words):
    rest = "" if "file" in line else "    file: data.h5\n"
    assert words in cpu.fail(
        f"inputs:\n  x:\n    {line}\n{rest}    dataset: x\nstages: {{s: {{op: max, input: x}}}}\n", 2
    )


def aliases():
    lines = ["a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    return "\n".join(lines + [f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 10)}]" for k in range(1, 12)])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: PLAIN + "#" * 2**24, "16 MiB"),
        (lambda: "a: " + "[" * 100_000, "nested more than 64"),
        (lambda: HEAD + "  s: {op: max, input: " + "(" * 65 + "x" + ")" * 65 + "}", "nested more than 64"),
        (lambda: HEAD + "  s: {op: max, input: " + "-" * 100_000 + "x}", "nested more than 64"),
        (lambda: HEAD + "  s: {op: max, input: " + "x+" * 100_000 + "x}", "operations feed one another"),
        (aliases, "1,000,000 nodes"),
        (lambda: HEAD + "".join(f"  s{k}: {{op: max, input: x}}\n" for k in range(1025)), "1,024 stages"),
    ],
    ids=["size", "yaml_depth", "parentheses", "signs", "chain", "aliases", "stages"],
)
def test_limits(cpu, make, words):
    assert words in cpu.fail(make(), 2)


def test_just_within_the_limits(cpu):
    chain = "".join(f"  s{k}: {{op: compute, input: s{k - 1} + 1}}\n" for k in range(1, 1023))
    text = (
        HEAD
        + "  s0: {op: compute, input: "
        + "(" * 64
        + "x"
        + ")" * 64
        + "}\n"
        + chain
        + "  top: {op: max, input: s1022}\n"
    )
    assert cpu.run(text)["top"]["value"] == 999_991 + 1022


def test_set(cpu):
    results = cpu.run(
        PLAIN,
        "--set",
        "stages.h.BINS=4",
        "--set=stages.h.range.1=500",
        "--set",
        "stages.m={op: min, input: x}",
        "--set",
        "run.threads=5",
        "--threads=3",
    )
    assert results["h"]["edges"].tolist() == [0, 125, 250, 375, 500]
    assert (results["m"]["index"], results.provenance["threads"]) == (0, 3)
    assert '--set stages.h.bin: stage "h": unknown key "bin"' in cpu.fail(PLAIN, 2, "--set", "stages.h.bin=4")
    assert "PATH=VALUE" in cpu.fail(PLAIN, 2, "--set", "bins")


def test_set_changes_one_user_of_an_alias(cpu):
    text = HEAD + "  a: &both {op: histogram, input: x, bins: 2}\n  b: *both\n"
    results = cpu.run(text, "--set", "stages.a.bins=3")
    assert (len(results["a"]["counts"]), len(results["b"]["counts"])) == (3, 2)


def test_where_relative_paths_start(cpu):
    (cpu.folder / "sub").mkdir()
    cpu.write_data({"x": [100]}, "sub/data.h5")
    (cpu.folder / "sub/job.yaml").write_text(PLAIN + "output: made/here.h5\n")
    assert cpu.call("run", "sub/job.yaml").returncode == 0 and (cpu.folder / "sub/made/here.h5").exists()
    own = cpu.run(cpu.folder / "sub/job.yaml")
    assert own["c"]["count"] == 1
    assert cpu.run(cpu.folder / "sub/job.yaml", "--set", "inputs.x.file=data.h5")["c"]["count"] == 1003
    assert_same_bits(cpu.run(own.provenance["resolved_config"]), own)
