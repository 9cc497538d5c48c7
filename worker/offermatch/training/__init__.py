"""Makes model bundles. Needs the `train` extra."""
