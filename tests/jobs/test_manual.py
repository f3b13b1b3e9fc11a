import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from samples import good, partsight, save, surface

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def first_block(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[0]


def test_the_first_job_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(8):
        save(Path(f"photos/good/{seed}.png"), good(seed))
    save(Path("new-photos/0412.png"), surface(90, "scratch", 200).image)
    commands = [
        shlex.split(line, comments=True)[1:] for line in first_block("docs/jobs.md", "sh").splitlines()
    ]
    assert [partsight(*each).returncode for each in commands] == [0, 1, 0, 0]


def test_the_python_example_runs_as_written(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", first_block("docs/jobs.md", "python")],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("fail (Region("), done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
