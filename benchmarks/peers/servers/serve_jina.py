"""One Jina executor that answers HTTP itself, with no gateway in between."""

import sys

from docarray import BaseDoc, DocList
from jina import Deployment, Executor, requests
from jina.orchestrate import orchestrator

from benchmarks.peers.servers.scoring import Models

# Jina's banner asks three web services for this machine's address, even with telemetry off.
orchestrator.get_public_ip = lambda: None
orchestrator.get_internal_ip = lambda: "127.0.0.1"


class Query(BaseDoc):
    pairs: list[list[str]]
    model: str
    threads: int
    batch_tokens: int


class Answer(BaseDoc):
    logits: list[float]


class Scorer(Executor):
    def __init__(self, **arguments) -> None:
        super().__init__(**arguments)
        self.models = Models()

    @requests(on="/score")
    def score(self, docs: DocList[Query], **_) -> DocList[Answer]:
        return DocList[Answer](
            Answer(logits=self.models.answer(doc.pairs, doc.model, doc.threads, doc.batch_tokens))
            for doc in docs
        )


if __name__ == "__main__":
    with Deployment(
        uses=Scorer,
        protocol="http",
        host="127.0.0.1",
        port=int(sys.argv[1]),
        include_gateway=False,
        allow_concurrent=True,
        uvicorn_kwargs={"access_log": False},
    ) as deployment:
        deployment.block()
