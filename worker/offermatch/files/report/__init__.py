"""One self-contained HTML page about a run: its figures, and the rows for a person to settle."""
