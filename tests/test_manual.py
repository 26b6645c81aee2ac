"""Every command and snippet in the README and the manual is run, page by page, in an empty folder.

A block whose language is followed by a file name is saved as that file. Other YAML blocks must be valid configs.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import CONFIGS, REPOSITORY, posix_only, study_from, write

from rwmh_cli.config.settings import Settings
from rwmh_cli.language.densities import DISTRIBUTIONS
from rwmh_cli.language.functions import FUNCTIONS
from rwmh_cli.moves.families import FAMILIES
from rwmh_cli.results.tables import COLUMNS
from rwmh_cli.targets.named import NAMED_TARGETS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# The make targets install packages, and one of them is running this, so here they are only looked up.
PRELUDE = f"make() {{ command make --dry-run -C '{REPOSITORY}' \"$@\"; }}\n"
SBATCH = '#!/bin/sh\nsetsid bash "$1" >/dev/null 2>&1 &\necho "Submitted batch job $!"\n'
ON_LOOPBACK = {
    "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1', 'dashboard_address': '127.0.0.1:0'}",
    "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": "['--host', '127.0.0.1', '--no-dashboard']",
}


def output_of(command):
    for name, script in {"sbatch": SBATCH, "scancel": '#!/bin/sh\nkill -- "-$1"\n'}.items():
        write(f"bin/{name}", script).chmod(0o755)
    path = os.pathsep.join([str(Path("bin").resolve()), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | ON_LOOPBACK | {"PATH": path, "COLUMNS": "80", "PYTHONUTF8": "1"}
    with Path("log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            code = process.wait(timeout=180)
        finally:
            if " &\n" in command[-1]:
                os.killpg(process.pid, signal.SIGKILL)
    printed = Path("log").read_text("utf-8")
    assert code == 0, printed
    return printed


@posix_only
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem == "long-runs"))
        for page in PAGES
        if "```" in page.read_text("utf-8")
    ],
)
def test_snippets_run(page):
    shutil.copytree(CONFIGS, "configs")
    printed = ""
    for language, name, text in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if name:
            write(name, text)
        elif language == "yaml":
            study_from(text)
        elif language == "text":
            assert all(line in printed for line in text.splitlines()), printed
        elif language != "bat":  # Windows' own, which only installs
            command = {"bash": ["bash", "-ec", PRELUDE + text], "python": [sys.executable, "-c", text]}[language]
            printed = output_of(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / file if file else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("config", [*Settings.model_fields, *FAMILIES, *NAMED_TARGETS]),
        ("models", [*DISTRIBUTIONS, *FUNCTIONS]),
        ("outputs", " ".join(COLUMNS.values()).split()),
    ],
)
def test_every_name_is_documented(page, names):
    text = (REPOSITORY / "docs" / f"{page}.md").read_text("utf-8")
    assert [name for name in names if not re.search(f"`{name}[`(]", text)] == []
