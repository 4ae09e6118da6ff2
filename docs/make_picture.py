"""Remake the README's picture: `python docs/make_picture.py`."""

from pathlib import Path

from matplotlib.figure import Figure

import corrtom as ct

digits, figure = ct.datasets.load_example("digits"), Figure((10, 3.9), layout="constrained")
left, right = figure.subplots(1, 2)
ct.plot(ct.redundancy_curve(digits, max_n=8, rng=0), ax=left).set_title(
    "More readers help less than they should"
)
ct.plot(ct.pairwise(digits), ax=right, label="Who fails with whom")
right.set_xticks([])
figure.savefig(Path(__file__).with_name("digits.png"), dpi=100, metadata={"Software": None})
