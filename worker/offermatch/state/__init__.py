"""An offer's life: versions, verdicts and rematching."""
