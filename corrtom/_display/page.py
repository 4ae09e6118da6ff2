"""The report as one self-contained page. Every piece of text is escaped here, and nowhere else."""

import base64
import io
import warnings
from collections.abc import Sequence
from html import escape

import pandas as pd

from corrtom._core.results import Result
from corrtom._core.wording import cell_text, label_text
from corrtom._display.plots import plot
from corrtom._display.sections import Picture, Section

_STYLE = """
.corrtom { max-width: 46rem; margin: 0 auto; padding: 1rem; color: #1a1a1a; background: #fff;
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
.corrtom h1 { font-size: 1.6rem; margin: .5rem 0; }
.corrtom h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #ccc; }
.corrtom ul { background: #eef5fa; border-left: 4px solid #0072b2; padding: .75rem 1rem .75rem 2rem; }
.corrtom li + li { margin-top: .5rem; }
.corrtom .warning { background: #fdf1e7; border-left: 4px solid #d55e00; padding: .75rem 1rem; }
.corrtom .note { color: #555; font-size: .9rem; }
.corrtom .wide { overflow-x: auto; }
.corrtom table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
.corrtom th, .corrtom td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #e2e2e2;
  overflow-wrap: normal; }
.corrtom td { white-space: nowrap; }
.corrtom tr > :first-child { text-align: left; padding-left: 0; white-space: normal; min-width: 6rem;
  overflow-wrap: anywhere; }
.corrtom img { display: block; width: 100%; max-width: 34rem; margin: 1rem auto; }
@media (max-width: 30rem) {
  .corrtom { padding: .25rem; }
  .corrtom table { font-size: .75rem; }
  .corrtom th, .corrtom td { padding: .25rem .3rem; white-space: normal; }
  .corrtom tr > :first-child { min-width: 4rem; }
}
"""
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>corrtom report</title>
"""
_KINDS = {"Warning": "warning", "Note": "note", "Not available": "note"}


def page(findings: Sequence[str], sections: Sequence[Section]) -> str:
    return _HEAD + fragment(findings, sections)


def fragment(findings: Sequence[str], sections: Sequence[Section]) -> str:
    parts = ["<h1>What a team of these readers is worth</h1>", _each("ul", "li", findings)]
    for section in (section for section in sections if section.blocks):
        parts.append(f"<h2>{escape(section.title)}</h2>")
        parts += [_paragraph(b) if isinstance(b, str) else _table(b) for b in section.blocks]
        parts += [_image(section.picture)] if section.picture else []
    return f'<style>{_STYLE}</style>\n<main class="corrtom">\n' + "\n".join(parts) + "\n</main>\n"


def _each(outer: str, inner: str, texts: Sequence[str]) -> str:
    return f"<{outer}>{''.join(f'<{inner}>{escape(text)}</{inner}>' for text in texts)}</{outer}>"


def _paragraph(text: str) -> str:
    kind = next((kind for start, kind in _KINDS.items() if text.startswith(start)), "text")
    return f'<p class="{kind}">{escape(text)}</p>'


def _table(frame: pd.DataFrame) -> str:
    rows = [_each("tr", "td", list(map(cell_text, row))) for row in frame.itertuples(index=False)]
    header = _each("tr", "th", list(map(label_text, frame.columns)))
    return f'<div class="wide"><table>{header}{"".join(rows)}</table></div>'


def _image(picture: Picture) -> str:
    data = base64.b64encode(_svg(picture.result)).decode()
    return f'<img alt="{escape(picture.description)}" src="data:image/svg+xml;base64,{data}">'


def _svg(result: Result) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # The browser draws the text, so it has the glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "corrtom"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.4, 4), layout="constrained")
        plot(result, ax=figure.subplots())
        figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
    return drawing.getvalue()
