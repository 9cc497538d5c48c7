"""File readers, writers and reports."""
