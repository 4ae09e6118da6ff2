"""A leaderboard as one self-contained page."""

from corrtom._core.results import meaning
from corrtom._display import page
from corrtom._display.sections import MOST_ROWS, Block, Picture, Section
from corrtom._readers.leaderboard import Leaderboard, assumptions, headings, printed_tables


def leaderboard_page(board: Leaderboard) -> str:
    title, source = headings(board)
    description = f"Each {board.by}'s {board.term}, with its interval."
    picture = Picture(board, description, 1.4 + 0.25 * min(board.n_systems, 2 * MOST_ROWS))
    notes = [f"Note: {note}" for note in (*board.notes, *assumptions(board))]
    findings: list[Block] = [*board.findings, *notes]
    sections = [
        Section("findings", "What is settled", findings),
        Section("board", "The board", [meaning(board), *printed_tables(board)], picture=picture),
    ]
    return page.page(title, page.fragment(title, source, None, sections))
