"""FastAPI on uvicorn, with uvloop and httptools."""

import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.servers.scoring import Models


class Query(BaseModel):
    pairs: list[tuple[str, str]]
    model: str
    threads: int
    batch_tokens: int


app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
models = Models()


@app.post("/score")
def score(query: Query) -> list[float]:
    return models.answer(**dict(query))


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
