"""One module a peer. Each runs in its own environment, where offermatch is not installed."""
