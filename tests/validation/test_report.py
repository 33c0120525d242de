"""One real run, in all its views."""

import json
import re
import shutil
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lisa_noise import InputError
from validation import faults, report
from validation.check import Check, bounded
from validation.content import Curve, Figure, Panel, Section, Table
from validation.report.folder import write_run
from validation.report.html import render
from validation.report.text import junit, summary
from validation.request import resolve
from validation.results import Results, plots_json, read_results, results_json
from validation.run import validate

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
NASTY = "<script>document.title='run'</script> | [a](b) $x^{$ \x1b & </table>"


@pytest.fixture(scope="module")
def folder(week, week_fit, tmp_path_factory):
    """A run that fails in one octave."""
    options = {name: getattr(week.scenario, name) for name in ("orbits", "start_day", "dt", "seed")}
    results = validate(lambda data: faults.plant("octave", week_fit, 0.3), quick=True, **options)
    return write_run(tmp_path_factory.mktemp("run"), results).parent


@pytest.fixture(scope="module")
def page():
    if BROWSER is None:
        pytest.skip("no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        browser.close()


def small(*checks, text="text"):
    figure = Figure(text, (Panel((Curve(text, [1, 2], [1, float("nan")]),), text, text, text),))
    section = Section(
        text, text, checks, (Table(text, (text,), ((text,),), text, summary=True),), (figure,)
    )
    return Results(text, text, (section,), notices=(text,), settings={"data": text}, command=text)


def test_the_page_opens_offline_with_all_that_matters_on_its_first_screen(folder, page):
    assert (folder / "report.html").stat().st_size < 5e6
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((folder / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [
        (folder / "report.html").as_uri()
    ]
    assert not errors
    assert page.inner_text("#verdict").startswith("Fail: ")
    assert "FAIL" in page.locator(".families tr").first.inner_text()
    assert re.search(r"power ratio 0\.7\d+; 0\.\d+ to 1\.\d+ is", page.inner_text(".troubles"))
    for first_screen in ("#overview", "header img"):
        box = page.locator(first_screen).bounding_box()
        assert box["y"] + box["height"] < 850
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 7
    assert min(widths) > 500
    assert page.evaluate(
        "[...document.links].every(link => document.getElementById(link.hash.slice(1)))"
    )
    page.locator(".troubles a").first.click()
    assert "Likely causes" in page.inner_text("article:target")
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_users_text_stays_text(page):
    results = small(
        Check("accuracy.x", NASTY, "fail", detail=NASTY, causes=NASTY, channel=NASTY), text=NASTY
    )
    page.set_content(render(results))
    assert page.locator("script").count() == 0
    assert "<script>" in page.inner_text("h2")
    assert page.evaluate("document.images[0].naturalWidth") > 500
    assert "<script>" not in summary(results).replace("\\<", "")
    assert "<script>" in ElementTree.fromstring(junit(results)).find(".//failure").get("message")


def test_every_file_carries_the_same_verdict(folder):
    results = json.loads((folder / "results.json").read_text())
    failed = {check["id"] for check in results["checks"] if check["status"] == "fail"}
    cases = ElementTree.parse(folder / "junit.xml").iterfind(".//testcase[failure]")
    assert results["verdict"] == "fail"
    assert failed == {case.get("name") for case in cases}
    assert f"Fail: {len(failed)} of" in (folder / "summary.md").read_text()
    assert len({check["id"] for check in results["checks"]}) == len(results["checks"])


@pytest.mark.parametrize(
    ("check", "counts"),
    [
        (bounded("accuracy.x", "?", 0, 1), (0, 0)),
        (bounded("accuracy.x", "?", 2, 1), (1, 0)),
        (bounded("accuracy.x", "?", 2, 1, required=False), (0, 0)),
        (Check("convergence.x", "?", "inconclusive"), (0, 1)),
    ],
)
def test_junit_is_green_only_for_a_pass(check, counts):
    suite = ElementTree.fromstring(junit(small(check)))[0]
    assert (int(suite.get("failures")), int(suite.get("errors"))) == counts


def test_a_finding_is_stored_apart_from_the_checks_that_make_the_verdict(tmp_path, no_drawing):
    results = small(
        bounded("accuracy.x", "?", 0, 1), bounded("blocked.x", "?", 2, 1, required=False)
    )
    stored = json.loads(results_json(results))
    assert [check["status"] for check in stored["checks"]] == [stored["verdict"]] == ["pass"]
    assert [check["id"] for check in stored["findings"]] == ["blocked.x"]
    assert read_results(write_run(tmp_path, results).parent).checks == results.checks


def test_stored_results_read_back_whole_and_the_settings_repeat_the_run(folder):
    results = read_results(folder)
    assert results_json(results) == (folder / "results.json").read_text()
    assert plots_json(results) == (folder / "plots.json").read_text()
    settings = tomllib.loads((folder / "config.toml").read_text())
    assert resolve(settings).options == settings


def test_the_report_command_draws_from_stored_results(cli, tmp_path):
    page = write_run(tmp_path, small(bounded("accuracy.x", "?", 0, 1)))
    before = page.read_text()
    page.unlink()
    assert cli("report", tmp_path).status == 0
    assert page.read_text() == before


def test_newer_results_are_refused(tmp_path):
    (tmp_path / "results.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="format version 99"):
        read_results(tmp_path)


def test_the_report_creates_no_checks():
    for path in Path(report.__file__).parent.rglob("*.py"):
        assert not re.search(
            r"\b(Check|bounded|tested|not_applicable|\w+_checks?)\(", path.read_text()
        )
