"""LitServe with one inference process a core and its ZeroMQ queue."""

import sys

import litserve

from benchmarks.peers.servers.scoring import CORES, Models


class Scorer(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.models = Models()

    def predict(self, query: dict) -> list[float]:
        return self.models.answer(**query)


if __name__ == "__main__":
    server = litserve.LitServer(
        Scorer(api_path="/score"),
        accelerator="cpu",
        workers_per_device=CORES,
        timeout=False,
        fast_queue=True,
    )
    server.run(
        host="127.0.0.1",
        port=sys.argv[1],
        num_api_servers=1,
        log_level="warning",
        generate_client_file=False,
    )
