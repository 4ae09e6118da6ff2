"""Remake the manual's pictures: `python docs/make_picture.py`. The page's needs Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import corrtom as ct
from corrtom._cli.main import main

HERE = Path(__file__).parent

digits, figure = ct.datasets.load_example("digits"), Figure((10, 3.9), layout="constrained")
left, right = figure.subplots(1, 2)
ct.plot(ct.redundancy_curve(digits, max_n=8, rng=0), ax=left).set_title(
    "More readers help less than they should"
)
ct.plot(ct.pairwise(digits), ax=right, label="Who fails with whom")
figure.savefig(HERE / "digits.png", dpi=100, metadata={"Software": None})

with TemporaryDirectory() as folder, sync_playwright() as driver:
    file = Path(folder) / "page.html"
    command = "report datasets/examples/judges.csv --values answer --labelled-by random --html"
    main([*command.split(), str(file)])
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 780, "height": 1100})
    page.goto(file.as_uri())
    page.screenshot(path=HERE / "page.png")
