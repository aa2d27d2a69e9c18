"""What the README tells a new user to type works, in its order."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
SHELL = "".join(re.findall(r"```sh\n(.*?)```", README, re.DOTALL))


def test_the_commands_lead_from_an_engine_to_its_fault(cli, tmp_path):
    for line in re.findall(r"^lrejax (.*)", SHELL, re.MULTILINE):
        command, _, destination = line.partition("#")[0].partition(">")
        done = cli(*shlex.split(command), cwd=tmp_path)
        assert done.returncode in (0, 1), done.stderr
        if destination:
            (tmp_path / destination.strip()).write_text(done.stdout, encoding="utf-8")
    size, onset = re.match(r"nozzle.throat_erosion, ([\d.]+)%.* from ([\d.]+) ", done.stdout).groups()
    assert (float(size), float(onset)) == pytest.approx((8, 2.5), rel=0.1)
    assert "Marked: nozzle." in (tmp_path / "diagnosis.html").read_text(encoding="utf-8")


def test_the_python_finds_its_fault():
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], names)
    best = names["best"]
    assert best.fault == "ox_injector.blockage"
    assert (best.size, best.onset) == pytest.approx((0.1, 3.0), rel=0.1)


def test_every_link_of_the_manual_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
        ):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
                assert anchor in anchors, (page.name, target, anchor)
