import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import FAULTS

from rwmh_cli import load, run, sample
from rwmh_cli.api import write_report
from rwmh_cli.report.draw_panels import DrawPanels
from rwmh_cli.report.explorer import build_explorer
from rwmh_cli.report.methods import methods
from rwmh_cli.results.summaries import cell_summaries
from rwmh_cli.store.manifest import versions

CONFIGS = Path(__file__).parent.parent / "configs"
MARKUP = "</script><b>"
ADDRESS = "https://example.org/data?id=3&v=2"
PHONE = {"width": 360, "height": 740}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def report_of(folder, config):
    (folder / "study.yaml").write_text(config + "\nfigures: none\n", encoding="utf-8")
    run(folder / "study.yaml", folder / "out")
    return write_report(folder / "out")


@pytest.fixture(scope="module")
def exercise(tmp_path_factory):
    """The whole grid, but shorter: the page's size does not depend on the chains' length."""
    config = (CONFIGS / "ex6_14c.yaml").read_text(encoding="utf-8").replace("500_000", "10_000")
    return report_of(tmp_path_factory.mktemp("exercise"), config)


@pytest.fixture(scope="module")
def two_dims(tmp_path_factory):
    config = "dim: [1, 2]\nscales: [0.1, 2, 20]\niterations: 600\nchains: 2\nseed: 1"
    return report_of(tmp_path_factory.mktemp("two_dims"), config)


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """Markup in the title, the question, a parameter's name and the model."""
    folder = tmp_path_factory.mktemp("marked_up")
    (folder / "data.csv").write_text(f"group,y\n{MARKUP},1\nz,2\n")
    config = f"""\
# Is {MARKUP} {{{{ 7 * 7 }}}} text?
title: "{MARKUP} {"long" * 30}"
target:
  data: {folder / "data.csv"}
  parameters: {{mu: {{by: group}}}}
  model: "y ~ normal(mu[group], 1)  # {MARKUP}"
scales: [0.5, 2]
iterations: 500
seed: 1"""
    return report_of(folder, config)


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("trapped"), (FAULTS / "some_scales_trapped.yaml").read_text())


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """Far too short, with many long names and so much data that the config is folded."""
    regions = [f"region_{k:03}" for k in range(160)]
    config = f"""\
# Does {ADDRESS} agree? It should.
target:
  data: {{region: {regions * 2}, y: {[1, 2] * 160}}}
  parameters: {{treatment_effect_by_region: {{by: region}}}}
  model: y ~ normal(treatment_effect_by_region[region], 1)
scales: 0.05
warmup: 0
iterations: 50
seed: 1"""
    return report_of(tmp_path_factory.mktemp("failed"), config)


@pytest.fixture(scope="module")
def browser():
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if shutil.which("chromium") is None:
            pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "CI must install chromium"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        yield chromium
        chromium.close()


@contextmanager
def opened(browser, path, **options):
    """Every visit also checks that the page logs nothing and asks for nothing but itself."""
    page, messages, requests = browser.new_page(offline=True, **options), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def shapes(page):
    paths = page.locator(".target:visible [data-layer]")
    return dict(paths.evaluate_all("paths => paths.map(path => [path.dataset.layer, path.getAttribute('d')])"))


def shown(page, name):
    return page.locator(f"[data-text={name}]").inner_text()


def test_the_slider_moves_every_panel_on_axes_that_stay_put(browser, exercise):
    with opened(browser, exercise) as page:
        before, ticks = shapes(page), page.locator(".plot").all_inner_texts()
        slider = page.get_by_role("slider", name="Scale")
        slider.click(position={"x": 0.9 * slider.bounding_box()["width"], "y": 10})
        moved = {layer for layer, path in shapes(page).items() if path != before[layer]}
        assert moved >= {"trace", "bars", "acf", "exact-acf", "acceptance-marker", "efficiency-marker"}
        assert page.locator(".plot").all_inner_texts() == ticks


def test_the_keyboard_reaches_each_cell_and_its_numbers(browser, exercise):
    row = load(exercise.parent).summary.filter(family="cauchy", scale=0.1).row(0, named=True)
    with opened(browser, exercise) as page:
        page.get_by_role("combobox", name="Steps").focus()
        for key in ("ArrowDown", "Tab", "Home"):
            page.keyboard.press(key)
        assert [shown(page, name) for name in ("scale", "verdict", "acf-remark")] == [
            "γ = 0",
            "never moved",
            "undefined",
        ]
        stuck = shapes(page)
        page.keyboard.press("ArrowRight")
        assert shapes(page)["trace"] != stuck["trace"]
        assert shown(page, "acceptance") == f"{row['acceptance']:.3f}"
        assert shown(page, "exact-acceptance") == f"exact {row['exact_acceptance']:.3f}"
        spoken = page.get_by_role("slider").get_attribute("aria-valuetext")
        assert spoken.startswith("γ = 0.1, acceptance") and spoken.endswith(row["verdict"])


def test_each_dimension_has_its_own_panels(browser, two_dims):
    row = load(two_dims.parent).summary.filter(dim=2, scale=0.1).row(0, named=True)
    with opened(browser, two_dims) as page:
        page.get_by_role("combobox", name="Dimension").select_option("2")
        page.get_by_role("slider").press("Home")
        assert "x[1], from the traces" in page.locator(".target:visible").inner_text()
        assert shown(page, "acceptance") == f"{row['acceptance']:.3f}"


def test_estimates_have_the_targets_own_values_beside_them(browser, two_dims):
    with opened(browser, two_dims) as page:
        rows = page.get_by_role("region", name="Estimates").locator("tr")
        headings, last = (row.locator("th, td").all_inner_texts() for row in (rows.first, rows.last))
        assert [float(last[headings.index(name) + 1]) for name in ("mean", "sd")] == [0, 1]


def test_a_users_text_stays_text(browser, marked_up):
    with opened(browser, marked_up) as page:
        assert page.title().startswith(MARKUP) and page.locator("h1").inner_text().startswith(MARKUP)
        assert page.locator(".question").inner_text() == f"Is {MARKUP} {{{{ 7 * 7 }}}} text?"
        assert f"mu[{MARKUP}]" in page.locator(".target").inner_text()
        assert f"mu[{MARKUP}]" in page.locator("#tables").inner_text()
        assert page.locator("b").count() == 0
        assert page.get_by_role("slider").is_visible()


def test_the_config_on_the_page_is_the_runs_own_and_has_no_absolute_path(browser, marked_up):
    with opened(browser, marked_up) as page:
        assert page.locator("#config").text_content() == (marked_up.parent / "config.yaml").read_text(encoding="utf-8")
    assert marked_up.parent.parent.name not in marked_up.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["exercise", "two_dims", "marked_up", "failed"])
def test_nothing_overflows_a_phone(browser, name, request):
    with opened(browser, request.getfixturevalue(name), viewport=PHONE) as page:
        for fold in page.locator("summary").all():
            fold.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_without_javascript_one_scale_the_tables_and_the_figures_show(browser, exercise):
    with opened(browser, exercise, java_script_enabled=False) as page:
        assert not page.locator("#scale").is_visible()
        assert page.locator("[data-layer=trace]").is_visible()
        assert "from the preview" in page.locator(".target").inner_text()
        assert "6.3800" in page.locator("table:visible").inner_text()
        alts = [image.get_attribute("alt") for image in page.locator("img").all()]
        assert [len(alt) > 40 for alt in alts] == [True] * 3  # chains, acceptance and convergence


def test_the_slider_opens_on_the_best_trusted_cell_and_flags_the_others(browser, trapped):
    with opened(browser, trapped) as page:
        assert [shown(page, "scale"), shown(page, "trust")] == ["σ = 20", ""]
        assert page.get_by_role("alert").count() == 0
        untrusted = load(trapped.parent).summary.filter(trusted=False)
        assert shapes(page)["efficiency-crosses"].count("M") == len(untrusted) >= 6
        assert shapes(page)["efficiency-dots"].count("M") == 15 - len(untrusted)
        page.get_by_role("slider").press("Home")
        assert [shown(page, "verdict"), shown(page, "trust")] == ["steps too small", "not trusted"]


def test_another_dimension_or_family_lands_on_its_best_scale(browser, two_dims, exercise):
    with opened(browser, two_dims) as page:
        page.get_by_role("slider").press("End")
        page.get_by_role("combobox", name="Dimension").select_option("2")
        assert shown(page, "scale") == "σ = 2"
    with opened(browser, exercise) as page:
        for row in load(exercise.parent).tuning.reverse().to_dicts():
            page.get_by_role("combobox", name="Steps").select_option(row["family"])
            assert float(shown(page, "scale").split()[-1]) == pytest.approx(row["best_scale"], abs=0.05)


def test_a_thinned_slider_keeps_the_target_and_the_best_scale(monkeypatch):
    monkeypatch.setattr("rwmh_cli.report.explorer._MOST_CELLS", 6)
    result = sample(scales={"from": 0.25, "to": 12, "step": 0.25}, target_acc=0.25, iterations=3000, seed=1)
    (family,) = build_explorer(result).targets[0].families
    scales = [float(view["text"]["scale"].split()[-1]) for view in family["views"]]
    nearest = min(result.cells, key=lambda cell: abs(cell.acceptance - 0.25))
    assert len(scales) <= 6 and {0.25, nearest.scale, 12} <= set(scales)
    assert scales[family["start"]] == pytest.approx(result.tuning["best_scale"][0], abs=0.125)


def test_cells_that_were_thinned_differently_share_axes_in_steps():
    results = [sample(scales=0.5, iterations=20_001, thin=thin, seed=1) for thin in (1, 4)]
    runs = [cell_summaries(result)[0] for result in results]
    panels = DrawPanels(runs, 0.04)
    every, fourth = (dict(re.findall(r"M(\d+) (\d+)h0", panels.layers(run.cell)["acf"])) for run in runs)
    # The chains are the same, so their autocorrelations agree to a few hundredths at each lag that both have.
    assert len(fourth) > 20 and all(abs(int(every[lag]) - int(fourth[lag])) < 20 for lag in fourth)
    assert "one state in 1 to 4" in panels.source


def test_a_failure_comes_first_and_the_words_are_whole(browser, failed):
    verdict = load(failed.parent).summary["verdict"][0]
    with opened(browser, failed) as page:
        assert page.locator("body").inner_text().startswith(f"{verdict.capitalize()}: these draws")
        assert page.locator(".question").inner_text() == f"Does {ADDRESS} agree?"
        assert "The columns show 6 of the 160 quantities." in page.locator("figcaption").first.inner_text()
        assert "50% is the median" in page.locator(".glossary").inner_text()
    notebook = re.sub("<.*?>", "", load(failed.parent)._repr_html_().partition("</style>")[2])
    assert notebook.strip().startswith(f"{verdict.capitalize()}: these draws")


def test_on_a_phone_each_row_keeps_its_whole_name_and_its_keys(browser, failed, two_dims):
    with opened(browser, failed, viewport=PHONE) as page:
        headers = page.get_by_role("region", name="Estimates", exact=True).locator("tbody th")
        assert len(set(headers.all_inner_texts())) == 30
        assert headers.evaluate_all("all => all.every(th => th.scrollWidth <= th.clientWidth)")
        assert headers.first.bounding_box()["width"] < PHONE["width"] / 2
    with opened(browser, two_dims, viewport=PHONE) as page:
        table = page.get_by_role("region", name="Estimates")
        table.evaluate("table => table.scrollTo(table.scrollWidth, 0)")
        last = table.locator("tbody th").last
        assert last.inner_text().split()[1:] == ["dim", "2", "x[2]"] and last.bounding_box()["x"] >= 0


def test_what_is_folded_is_printed_or_said_to_be_left_out(browser, failed, trapped):
    def printed(page):
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        return page.locator("main").inner_text()

    with opened(browser, failed) as page:
        assert "is not printed" not in page.locator("main").inner_text()
        text = printed(page)
        assert "seed: 1" in text and text.count("is not printed") == 1
        assert re.search(r"at length \(160 rows\)\s+This part was folded", text)
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        assert page.locator("details[open]").count() == 0
    with opened(browser, trapped) as page:
        text = printed(page)
        assert "steps too small" in text.partition("at each scale")[2] and "is not printed" not in text
    with opened(browser, trapped, java_script_enabled=False) as page:
        page.emulate_media(media="print")
        assert page.locator(".unprinted:visible").count() == page.locator("summary:visible").count() == 2


def test_the_exercise_can_be_mailed(exercise):
    assert exercise.stat().st_size < 5_000_000


def test_the_largest_grid_can_be_mailed(tmp_path):
    config = (
        "scales: {from: 0.1, to: 10, count: 10000}\ntarget: funnel\niterations: 5\nchains: 1\ntraces: none\nseed: 1"
    )
    report = report_of(tmp_path, config)
    assert report.stat().st_size < 5_000_000
    assert "of the study's 10,000 cells" in report.read_text(encoding="utf-8")


def test_a_python_target_is_not_run(tmp_path):
    (tmp_path / "model.py").write_text("def density(x):\n    return -x[0] ** 2\n")
    config = {"python": f"{tmp_path / 'model.py'}:density", "parameters": {"a": "real"}}
    run({"target": config, "scales": [1, 2], "iterations": 100, "figures": "none"}, tmp_path / "out")
    (tmp_path / "out/inputs/model.py").write_text("raise SystemExit('the target was loaded')\n")
    assert "inputs/model.py" in write_report(tmp_path / "out").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("config", "said", "unsaid"),
    [
        (
            {"scales": [1, 3], "start": 0, "warmup": 0, "iterations": 500},
            ["scales were 1 and 3", "started at 0.", "No warm-up", "Vehtari", "Galerkin", "from batch means"],
            ["pilot", "tuned", "stopping rule", "was kept"],
        ),
        (
            {"scales": "wide", "target_acc": 0.3, "traces": "none", "chains": 16},
            ["pilot run", "exact draws", "within 0.2%", "not stored", "spread between chains", "logit acceptance"],
            ["Vehtari", "tuned", "without meeting"],
        ),
        (
            {"target": {"name": "gamma", "a": 3}, "thin": 2},
            ["tuned", "of 0.44", "Jacobian", "One state in 2", "at least 1,000", "steps a chain was discarded"],
            ["pilot", "rejected", "spacing chosen"],
        ),
        ({"dim": 3}, ["One state in 3 was kept, a spacing chosen", "where these were long enough"], ["pilot", "Exact"]),
        (
            {"moves": ["delayed", {"independent": "cauchy"}], "expect": "x > 1", "iterations": 500},
            ["Hastings 1970", "2 moves in turn", "Tierney and Mira", "independence sampler", "Expectations are"],
            ["random-walk Metropolis algorithm", "tuned"],
        ),
    ],
)
def test_the_methods_are_those_of_this_study(config, said, unsaid):
    text = methods(sample(seed=1, **config), versions())
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


def test_a_notebook_gets_a_table_that_restyles_nothing_else():
    result = sample(title=MARKUP, scales=[0.1, 2], iterations=500, seed=1)
    html = result._repr_html_()
    assert MARKUP not in html and "&lt;/script&gt;&lt;b&gt;" in html
    assert "steps too small" in html and result.findings[0] in html
    selectors = [part.strip() for rule in re.findall(r"^(.*)\{", html, re.MULTILINE) for part in rule.split(",")]
    assert selectors and all(selector.startswith(".rwmh-result ") for selector in selectors)


def test_a_notebooks_table_needs_no_matplotlib(two_dims):
    code = "import sys, rwmh_cli; rwmh_cli.load(sys.argv[1])._repr_html_(); assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, two_dims.parent], check=True)
