"""Normalisation, shared by training and serving."""
