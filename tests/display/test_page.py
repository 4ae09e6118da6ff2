"""Plots and the HTML page."""

import io
import itertools
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import corrtom as ct
from tests.display import tables
from tests.display.tables import crowd
from tests.helpers import rasch_errors

NAMES = ["<script>document.title='x'</script>", r"$\frac{$ & _b", "<img src=x>" + "long" * 40]
ERRORS = rasch_errors(np.random.default_rng(0), 200, [-1, -1.5, -2])
TRIO = ct.from_wide(pd.DataFrame(ERRORS, columns=NAMES), values="error")


def drawn(result, **options):
    ax = Figure().subplots()
    assert ct.plot(result, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def test_curves_are_drawn_from_their_results_and_labels_stay_text():
    for result, x, y in [
        (ct.redundancy_curve(TRIO, rng=0), "n", "estimate"),
        (
            ct.benefit_curve(ct.sims.Hanabi(), [0.5, 0.9], episodes=100, rng=0),
            "accuracy",
            "estimate",
        ),
        (ct.thm2_check([1, 1, 1, -3]), "accuracy", "upper"),
    ]:
        ax = drawn(result, label=f"_{NAMES[1]}")
        assert np.array_equal(ax.lines[0].get_xydata(), ct.tidy(result)[[x, y]])
        assert ax.get_xlabel() and ax.get_ylabel()
        assert f"_{NAMES[1]}" in [
            ax.get_title(),
            *(text.get_text() for text in ax.get_legend().texts),
        ]


@pytest.mark.parametrize("statistic", [ct.excess_test, ct.families])
def test_the_heat_map_puts_those_who_fail_together_side_by_side(statistic):
    rng = np.random.default_rng(0)
    errors = rasch_errors(rng, 500, 2 * rng.normal(size=(500, 2))[:, [0, 1] * 3])
    ax = drawn(statistic(errors, n_resamples=100, rng=0))
    assert [int(text.get_text()[0]) % 2 for text in ax.get_yticklabels()] in (
        [0] * 3 + [1] * 3,
        [1] * 3 + [0] * 3,
    )
    assert any(NAMES[1] in text.get_text() for text in drawn(ct.pairwise(TRIO)).get_yticklabels())


def test_the_gates_bars_are_its_largest_terms_and_bands_are_drawn():
    gate = ct.gate(*map(ct.datasets.load_example, ["hanabi", "hanabi-replays"]), rng=0)
    assert drawn(gate).patches[0].get_width() == gate.terms.estimate.min()
    bands = ct.accuracy_curve(ct.datasets.load_example("digits"), rng=0)
    assert sorted(drawn(bands).lines[0].get_ydata()) == sorted(bands.curve.estimate)
    with pytest.raises(ct.InputError, match="plot takes"):
        ct.plot(ct.n_eff(TRIO))


def test_each_readers_picture_shows_its_results_own_numbers():
    table, options = tables.panel(tables.verdicts(n_targets=200)), {"n_resamples": 50, "rng": 0}
    for result in ct.accuracy(table, **options), ct.prevalence(table, **options):
        assert drawn(result).lines[0].get_xdata().tolist() == ct.tidy(result).estimate.tolist()
    vote = ct.fit_vote(table, **options)
    assert [bar.get_width() for bar in drawn(vote).patches] == vote.weights.weight.tolist()
    found = ct.agreement(table, **options)
    widths = [bar.get_width() for bar in drawn(found).patches]
    assert sorted(widths) == pytest.approx(sorted(found.leanings.share))
    rules = ct.frontier(table, prices=dict.fromkeys(table.readers, 1), **options)
    points = sorted(tuple(point) for line in drawn(rules).lines for point in line.get_xydata())
    assert points == list(zip(rules.rules.price, rules.rules.estimate, strict=True))


def test_extrapolated_points_are_drawn_apart():
    passing = ct.pass_at_k(TRIO, [1, 3, 30], n_resamples=50, rng=0)
    seen, beyond = drawn(passing).lines
    assert (seen.get_xdata().tolist(), beyond.get_xdata().tolist()) == ([1, 3], [30])
    assert (beyond.get_label(), beyond.get_linestyle()) == ("extrapolated", ":")


def test_a_notebook_gets_escaped_html():
    for result in ct.pairwise(TRIO), ct.report(TRIO, rng=0):
        assert "&lt;script&gt;" in result._repr_html_() and "<script" not in result._repr_html_()


def test_the_page_cannot_overwrite_a_table(cli, tmp_path):
    assert cli("report", "digits", "--html", tmp_path / "errors.csv")[0] == 2
    assert cli("report", "hanabi", "--html", tmp_path / "page.html")[0] == 0
    assert (tmp_path / "page.html").read_text("utf-8").startswith("<!doctype html>")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


LONG = [f"vendor-one/Large-3.{x}B-Instruct-Turbo (temperature 0)" for x in ("1-70", "1-8", "3-70")]
LONG += ["厳格な審査員モデル第二版（日本語・長文評価用）", "judge  with two spaces"]  # noqa: RUF001
# In a picture: each label's text, box, and whether it names a row.
LABELS = """() => [...document.querySelectorAll('text')].map(x => {
    const box = x.getBoundingClientRect();
    return [x.textContent, box.left, box.top, box.right, box.bottom, !!x.closest('[id^=ytick]')];
})"""


def panel(names, n_groups=0):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    errors = rasch_errors(rng, 300, np.linspace(-2, -1, len(names)), slopes=2) == 1
    frame = pd.DataFrame(errors ^ truth[:, None], columns=names)
    frame = frame.assign(topic=[f"topic {x % (n_groups or 1)}" for x in range(300)])
    table = ct.from_wide(frame, values="answer", readers=names, truth=truth)
    return table, {"by": "topic"} if n_groups else {}


PAGES = {
    "names that are markup": lambda: (TRIO, {}),
    "long and wide names, in 25 groups": lambda: panel(LONG, 25),
    "32 readers": lambda: panel([f"{LONG[0][:20]}{x}{LONG[0][20:]}" for x in range(32)]),
    "a crowd": lambda: (crowd(), {}),
}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_is_legible_on_a_laptop_and_a_phone(browser, name, tmp_path):
    table, options = PAGES[name]()
    report = ct.report(table, **options, n_resamples=50, rng=0)
    report.to_html(tmp_path / "report.html")
    page, fetched = browser.new_page(), []
    page.on("request", lambda request: fetched.append(request.url[:5]))
    page.goto((tmp_path / "report.html").as_uri())
    assert set(fetched) <= {"file:", "data:"} and fetched.count("file:") == 1
    assert page.title() == report.title and not page.locator("script").count()
    assert report.findings[0].startswith(page.locator(".decision p").first.inner_text())
    assert table is not TRIO or NAMES[0] in page.locator("td").all_text_contents()
    page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
    for width in 1280, 390:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".decision").bounding_box()["y"] < 200
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        cut = "x => x.filter(y => y.scrollWidth > y.clientWidth).map(y => y.innerText)"
        assert page.locator(".wide, pre").evaluate_all(cut) == []
    pictures = page.evaluate("[...document.images].map(x => x.src)")
    assert 1 < len(pictures) == page.locator("figcaption").count()
    # A picture is scaled as a whole, so its labels lie alike at every width.
    for picture in pictures:
        page.goto(picture)
        check_labels(page.evaluate(LABELS), page.locator("svg").bounding_box())


def check_labels(labels, frame):
    for text, left, top, right, bottom, _ in labels:
        assert (
            min(left, top) > -1 and right < frame["width"] + 1 and bottom < frame["height"] + 1
        ), text
    for a, b in itertools.combinations(labels, 2):
        across, down = min(a[3], b[3]) - max(a[1], b[1]), min(a[4], b[4]) - max(a[2], b[2])
        assert min(across, down) < 1, f"{a[0]} overlaps {b[0]}"
    names = [label[0] for label in labels if label[5] and re.search("[^-−\\d.%]", label[0])]  # noqa: RUF001
    assert len({name.partition(" [")[0] for name in names}) == len(names)
