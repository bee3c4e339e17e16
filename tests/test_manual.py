"""Runs the manual's examples, and checks that it names every key."""

import os
import re
import subprocess
import sys

import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(yaml|console|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def assert_output(said, shown):
    """In the manual, ... stands for anything."""
    pattern = ".*".join(re.escape(part.strip("\n")) for part in shown.split("..."))
    assert re.fullmatch(pattern, said.strip("\n"), re.DOTALL), said


def case_of(page):
    marks = [pytest.mark.packaging] if "\nimport ppipe\n" in page.read_text() else []
    return pytest.param(page, marks=marks, id=page.name)


@pytest.mark.parametrize("page", [case_of(page) for page in PAGES if blocks(page)])
def test_examples(page, build, tmp_path, needs, request):
    """A page's blocks run in order, in one folder. YAML is saved as its first line says, and run;
    but one from configs/, which has a test of its own, must only be the same as the file."""
    if request.node.get_closest_marker("packaging"):
        request.getfixturevalue("package")
    for name in "sample_data", "configs":
        subprocess.run(["cp", "-r", ROOT / name, tmp_path], check=True)
    env = {**os.environ, "PATH": f"{build}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8", "MPLBACKEND": "Agg"}

    def call(*words):
        done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for language, text in blocks(page):
        if language == "yaml":
            name = re.match(r"# (\S+\.yaml)\n", text)[1]
            if name.startswith("configs/"):
                assert text.partition("\n")[2] == (ROOT / name).read_text().partition("\n")[2]
            else:
                (tmp_path / name).write_text(text)
                call("ppipe", "run", name)
        elif language == "python":
            for module in re.findall(r"^import (\S+)", text, re.MULTILINE):
                needs(module)
            call(sys.executable, "-c", text)
        for command, shown in re.findall(
            r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text if language == "console" else "", re.MULTILINE
        ):
            assert_output(call("bash", "-ec", command), shown or "...")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_config_is_in_the_manual():
    shown = {text.partition("\n")[0] for page in PAGES for _, text in blocks(page)}
    assert {f"# configs/{path.name}" for path in (ROOT / "configs").glob("*.yaml")} <= shown


def test_every_key_and_option_is_in_the_manual(ppipe):
    usage = ppipe.call("--help").stdout
    ops = re.findall(r"^  (\S+)", usage.split("stages:\n")[1].split("\n\n")[0], re.MULTILINE)
    pages = {"stages.md": ops, "inputs.md": ["inputs"], "groups.md": ["by"], "config.md": ["run", "config"]}
    for page, topics in pages.items():
        text = (ROOT / "docs" / page).read_text()
        for topic in topics:
            for key in [topic, *re.findall(r"^  ([a-z]\S*)", ppipe.call("help", topic).stdout, re.MULTILINE)]:
                assert f"`{key}" in text, f"{page}: {key}"
