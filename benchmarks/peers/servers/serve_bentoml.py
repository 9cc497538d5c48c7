"""BentoML, without access logs or metrics."""

import sys

import bentoml

from benchmarks.peers.servers.scoring import CORES, Models


@bentoml.service(
    workers=1,
    threads=2 * CORES,
    traffic={"timeout": 300},
    metrics={"enabled": False},
    logging={"access": {"enabled": False}},
)
class Scorer:
    def __init__(self) -> None:
        self.models = Models()

    @bentoml.api
    def score(
        self, pairs: list[tuple[str, str]], model: str, threads: int, batch_tokens: int
    ) -> list[float]:
        return self.models.answer(pairs, model, threads, batch_tokens)


if __name__ == "__main__":
    from bentoml_cli.cli import cli

    cli(["serve", f"{__spec__.name}:Scorer", "--host", "127.0.0.1", "--port", sys.argv[1]])
