"""Model bundles, pair encoding and inference engines."""
