"""Ties merchants' offers to catalogue products."""
