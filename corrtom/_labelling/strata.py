"""An earlier name."""

from corrtom._labelling.notes import table_notes

selection_notes = table_notes
