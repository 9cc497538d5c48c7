"""Wiring: puts the parts together for the commands."""
