"""The man page, the completion and the schema, in the programs that read them."""

import json
import re
import shutil
import subprocess

import pytest
import yaml
from harness import ROOT


@pytest.fixture(scope="module")
def topic(build):
    return lambda *name: subprocess.check_output([build / "ppipe", "help", *name], text=True)


def listed(usage, heading):
    return re.findall(
        r"^  (?:ppipe )?([a-z]\S*)", usage.split(f"{heading}:\n")[1].split("\n\n")[0], re.MULTILINE
    )


def test_the_man_page_says_all_that_the_help_does(topic, unavailable):
    if not shutil.which("groff"):
        unavailable("there is no groff")
    groff = ["groff", "-man", "-Tascii", "-P-cbou", "-ww"]
    done = subprocess.run(groff, input=topic("man"), capture_output=True, text=True, check=True)
    assert done.stderr == ""
    page, usage = "".join(done.stdout.split()), topic()
    commands = [name for name in listed(usage, "usage") if name not in ("help", "ppipe")]
    for name in [*commands, *listed(usage, "stages"), "config", "inputs", "by"]:
        for line in re.findall(r"^  \S.*", topic(name), re.MULTILINE):
            assert "".join(line.replace("`", "").split()) in page, name
    assert (
        "op,input,where,axis,by,block,window,center,min-count,dtype,fill,compress:asforfilter-count" in page
    )


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("ppipe ''", "run check init show verify export diff help --version --help"),
        ("ppipe run --th", "--threads"),
        ("ppipe show -", "--json --help"),
        ("ppipe diff a b --r", "--rtol"),
        ("ppipe run --device g", "gpu"),
        ("ppipe help pre", "prefix-max prefix-min prefix-sum"),
        ("ppipe help co", "config compute completion"),
        ("ppipe run job", ""),
    ],
)
def test_completion(topic, words, offered):
    script = f'COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _ppipe; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", topic("completion") + script], text=True).strip() == offered


def test_a_document_that_cannot_be_written_is_an_error(build):
    with open("/dev/full", "w") as full:
        done = subprocess.run([build / "ppipe", "help", "schema"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 4


@pytest.fixture(scope="module")
def validator(topic, needs):
    schema, draft = json.loads(topic("schema")), needs("jsonschema").Draft7Validator
    draft.check_schema(schema)
    return draft(schema)


def test_the_schema_takes_the_manual_and_the_starters(validator, cpu):
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    configs = re.findall(r"^```yaml\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    assert len(configs) > 25
    for name in ["rain.nc", "crystals_master.h5", "reads.h5", "sweep.h5"]:
        configs.append(cpu.call("init", ROOT / "sample_data" / name).stdout)
    for text in configs:
        validator.validate(yaml.safe_load(text))


def config(stage="op: max, input: x", keys="", rest="", name="s"):
    return f"inputs: {{x: {{file: data.h5, dataset: x, {keys}}}}}\nstages: {{{name}: {{{stage}}}}}\n{rest}"


GOOD = [
    config("op: histogram, input: x, bins: 1e3, range: [0, 1_000]"),
    config("op: histogram, input: [x, x], bins: ['4', 5], range: [[0, 1], [0, 2]], spacing: linear"),
    config("op: histogram, input: x, bins: '${BINS:-4}', spacing: '${SPACING:-log}'"),
    config("op: '${OP:-max}', input: x"),
    config("op: mean, input: x, by: [x, {value: x, edges: [-.inf, 0, 1e6]}], fill: .nan"),
    config("op: skyline, input: x, ranks: all"),
    config("op: prefix-max, input: x, exclusive: yes, save: [values, records], axis: -1"),
    config("op: compute, input: 42"),
    config(keys="missing: [-999, 1e3], raw: 'off', dims: [n], slice: ':5'"),
    config(rest="run: {device: cpu, memory: 1.5 GiB, batch: 4096, checkpoint: off, threads: 2}\nversion: 1"),
    config(rest="run: {checkpoint: 0.5s, memory: 512M}"),
    config(rest="run:"),
]
BAD = [
    config("op: maximum, input: x"),
    config("input: x"),
    config("op: max"),
    config("op: max, input: "),
    config("op: max, input: [x, x]"),
    config("op: max, input: x, bins: 4"),
    config("op: max, input: x, axis: 0.5"),
    config("op: max, input: x, axis: []"),
    config("op: max, input: x, by: x, block: 4"),
    config("op: max, input: x, by: {bins: 4}"),
    config("op: max, input: x, by: [{value: x, every: week}]"),
    config("op: max, input: x, by: {value: x, bins: 4, edges: [0, 1]}"),
    config("op: max, input: x, where: {a: 1}"),
    config("op: histogram, input: x, bins: many"),
    config("op: histogram, input: x, range: [[[0, 1]]]"),
    config("op: quantile, input: x, q: half"),
    config("op: top, input: x"),
    config("op: skyline, input: x, ranks: some"),
    config("op: prefix-max, input: x, exclusive: maybe"),
    config(name="2nd"),
    config(name="not"),
    config(keys="join: both"),
    config(keys="datset: x"),
    config(keys="select: [1, 2]"),
    config(rest="run: {memory: lots}"),
    config(rest="run: {memory: 0}"),
    config(rest="run: {checkpoint: 2 weeks}"),
    config(rest="run: {checkpoint: on}"),
    config(rest="run: {thread: 2}"),
    config(rest="outputs: a.h5"),
    "inputs: {x: data.h5}\nstages: {s: {op: max, input: x}}",
    "inputs: {}\nstages: {}",
    "stages: {s: {op: compute, input: 1}}",
]


@pytest.mark.parametrize(("texts", "code"), [(GOOD, 0), (BAD, 2)], ids=["good", "bad"])
def test_the_schema_agrees_with_check(validator, cpu, texts, code):
    cpu.write_data({"x": [1.0, 2.0]})
    for text in texts:
        done = cpu.call("check", "-", "-o", "out.h5", "--device=cpu", input=text)
        assert done.returncode == code, text + done.stderr
        assert validator.is_valid(yaml.safe_load(text)) == (code == 0), text
