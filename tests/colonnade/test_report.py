"""The report, as headless Chromium shows it."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.cases import mixed_table, write
from tests.support.marks import slow_except

HOSTILE = [
    "<script>document.title='run'</script>",
    "=1+1",
    "</text></svg><img src=x>",
    "$\\frac{$ {{7*7}}",
    "_" + "w" * 200,
]
QUIET = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


def opened(browser, width):
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address := Path("run/report.html").absolute().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert (requests, complaints) == ([address], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def charts(page):
    return [figure.get_attribute("aria-label") for figure in page.locator("figure:has(svg)").all()]


@pytest.mark.parametrize("label", slow_except(["binary"], ["binary", "classes", "numeric"]))
def test_the_report_opens_with_the_decision_fits_any_screen_and_keeps_names_as_text(cli, browser, label):
    table = mixed_table(0, label=label).rename(columns=dict(zip(["n0", "n1", "n2", "n4", "n5"], HOSTILE, strict=True)))
    files = write({"<b>": table.iloc[:, :4].assign(y=table.y), "_b": table.iloc[:, 4:].assign(twin=table.iloc[:, 0])})
    options = ["--baseline=n3,n6", "--keep=<*,_w*", "--capacity=features=8", "--out=run", "--json"]
    result = cli("run", "--label=y", *options, sites=files).json
    for width in (1280, 375):
        page = opened(browser, width)
        first = page.locator("p").first.inner_text()
        assert f"{len(result['chosen'])}" in first
        assert f"{result['test']['rmse' if label == 'numeric' else 'auc']:.4f}" in first
        assert page.locator("script, img, b").count() == 0
        assert all(name in page.locator("body").inner_text() for name in HOSTILE)
        fit = ["Residuals"] if label == "numeric" else ["ROC", "Calibration"]
        for title in (
            "Relevance",
            "Redundancy",
            "Pruning",
            "Size of effect",
            "Convergence",
            *fit,
            "Gain against features",
        ):
            assert any(chart.startswith(title) for chart in charts(page)), title
        assert {"Redundancy groups", "What each party learned"} <= {*page.locator("h2").all_inner_texts()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "words"), [("rank", "No model has been fitted"), ("run", "Nothing is informative")]
)
def test_there_is_a_report_without_a_model_too(cli, browser, command, words):
    cli(command, "--label=y", "--out=run", sites=write({"a": mixed_table(0).assign(y=mixed_table(1).y)}))
    page = opened(browser, 375)
    assert words in page.locator("#decision").inner_text()
    assert "Relevance by rank" in charts(page)
