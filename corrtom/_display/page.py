"""The report as one self-contained page. Every piece of text is escaped here, and nowhere else."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from html import escape

import pandas as pd

from corrtom._core.results import Result
from corrtom._core.wording import cell_text, label_text
from corrtom._display.sections import Block, Code, Picture, Section
from corrtom._display.summary import Point, Summary

_STYLE = """
.corrtom { max-width: 46rem; margin: 0 auto; padding: 1rem; color: #1a1a1a; background: #fff;
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
.corrtom h1 { font-size: 1.6rem; margin: .5rem 0; }
.corrtom h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #ccc; }
.corrtom .decision { background: #eef5fa; border-left: 4px solid #0072b2; padding: .75rem 1rem; }
.corrtom .decision h2 { margin: 0; border: 0; }
.corrtom .decision p { margin: .5rem 0 0; }
.corrtom .decision h2 + p { font-size: 1.1rem; }
.corrtom .caveat { display: block; margin-top: .25rem; color: #8a3c00; font-size: .9rem; }
.corrtom ul { padding-left: 1.25rem; }
.corrtom li + li { margin-top: .5rem; }
.corrtom .warning { background: #fdf1e7; border-left: 4px solid #d55e00; padding: .75rem 1rem; }
.corrtom .note { color: #555; font-size: .9rem; }
.corrtom .wide { overflow-x: auto; }
.corrtom table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
.corrtom th, .corrtom td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #e2e2e2;
  overflow-wrap: normal; }
.corrtom td { white-space: nowrap; }
.corrtom tr > :first-child { text-align: left; padding-left: 0; white-space: pre-wrap; min-width: 6rem;
  overflow-wrap: anywhere; }
.corrtom figure { max-width: 34rem; margin: 1rem auto; }
.corrtom img { display: block; width: 100%; }
.corrtom figcaption { color: #555; font-size: .9rem; }
.corrtom p, .corrtom li, .corrtom pre { white-space: pre-wrap; }
.corrtom pre { margin: .5rem 0 0; padding: .5rem; background: #fff; border: 1px solid #ccc;
  font-size: .85rem; user-select: all; }
.corrtom details { border-bottom: 1px solid #e2e2e2; padding: .5rem 0; }
.corrtom summary { cursor: pointer; font-weight: 600; }
@media print {
  .corrtom details::details-content { content-visibility: visible; }
  .corrtom { font-size: 10.5pt; }
  .corrtom h2, .corrtom h2 + p { break-after: avoid; }
  .corrtom .decision, .corrtom table, .corrtom figure { break-inside: avoid; }
  .corrtom .wide { overflow-x: visible; }
  .corrtom figure { max-width: 26rem; }
}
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
"""
_KINDS = {"Warning": "warning", "Note": "note"}


def page(title: str, body: str) -> str:
    return f"{_HEAD}<title>{escape(title)}</title>\n{body}"


def fragment(title: str, source: str, summary: Summary | None, sections: Sequence[Section]) -> str:
    parts = [f"<h1>{escape(title)}</h1>", _paragraph(source, "note")]
    parts += _summary(summary) if summary else ()
    parts += (_section(section) for section in sections if not section.is_detail)
    if details := [_section(section) for section in sections if section.is_detail]:
        parts += ["<h2>In detail</h2>", *_points(summary.others if summary else ()), *details]
    return f'<style>{_STYLE}</style>\n<main class="corrtom">\n' + "\n".join(parts) + "\n</main>\n"


def _summary(summary: Summary) -> Iterator[str]:
    yield f'<div class="decision"><h2>What to do</h2><p>{_point(summary.decision)}</p>'
    yield from map(_block, summary.steps)
    yield "</div>"
    if summary.warning:
        yield _paragraph(summary.warning, "warning")
    if summary.reasons:
        yield from ("<h2>Why</h2>", *_points(summary.reasons))


def _points(points: Sequence[Point]) -> Iterator[str]:
    if points:
        yield f"<ul>{''.join(f'<li>{_point(point)}</li>' for point in points)}</ul>"


def _point(point: Point) -> str:
    caveats = [f'<span class="caveat">{escape(caveat)}</span>' for caveat in point.caveats]
    return " ".join([escape(point.claim), *caveats])


def _section(section: Section) -> str:
    parts = list(map(_block, section.blocks))
    if section.picture:
        parts.insert(1, _figure(section.picture))
    title, body = escape(section.title), "\n".join(parts)
    if section.is_detail:
        return f"<details><summary>{title}</summary>\n{body}\n</details>"
    return f"<h2>{title}</h2>\n{body}"


def _block(block: Block) -> str:
    if isinstance(block, Code):
        return f"<pre>{escape(block)}</pre>"
    return _paragraph(block) if isinstance(block, str) else _table(block)


def _each(outer: str, inner: str, texts: Sequence[str]) -> str:
    return f"<{outer}>{''.join(f'<{inner}>{escape(text)}</{inner}>' for text in texts)}</{outer}>"


def _paragraph(text: str, kind: str = "text") -> str:
    kind = next((kind for start, kind in _KINDS.items() if text.startswith(start)), kind)
    return f'<p class="{kind}">{escape(text)}</p>'


def _table(frame: pd.DataFrame) -> str:
    rows = [_each("tr", "td", list(map(cell_text, row))) for row in frame.itertuples(index=False)]
    header = _each("tr", "th", list(map(label_text, frame.columns)))
    return f'<div class="wide"><table><thead>{header}</thead>{"".join(rows)}</table></div>'


def _figure(picture: Picture) -> str:
    data, caption = base64.b64encode(_svg(picture)).decode(), escape(picture.description)
    image = f'<img alt="{caption}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _svg(picture: Picture) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from corrtom._display.plots import plot

    # The browser draws the text, so it has the glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "corrtom"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.4, picture.inches_high), layout="constrained")
        if isinstance(picture.subject, Result):
            plot(picture.subject, ax=figure.subplots())
        else:
            picture.subject(figure.subplots())
        figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
    return drawing.getvalue()
