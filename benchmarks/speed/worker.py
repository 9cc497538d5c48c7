"""The worker with retrieval, on the tr-grocery catalogue and the unlabelled Turkish offers."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import cycle, islice, pairwise
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.harness import broker
from benchmarks.harness.load import percentiles
from benchmarks.harness.processes import CACHE, OFFERMATCH, BenchmarkError, Turn, run
from benchmarks.harness.report import finish, rounded, say, summary
from benchmarks.harness.rig import Message, Rig, Worker
from offermatch.files.output import row_writer
from offermatch.files.records import read_offers, read_products
from offermatch.models.bundle import Bundle
from offermatch.records import Judgement, Offer, Product

PARTS = ("retrieval", "repeats", "cache", "latency", "lanes", "swap", "agreement")
KEPT = CACHE / "worker-benchmark"
REPEATED_SHARE = 0.17
IDLE_OFFERS_PER_S = 30
_TAKING_UP_S = 2


class Bench:
    """Each public method is a part. `scale` shrinks or stretches every count and duration."""

    def __init__(
        self, data: Path, kafka: broker.Broker, folder: Path, scale: float, rate: float = 0
    ) -> None:
        self._rate = rate
        self._products = data / "catalogues/tr-grocery/products.csv.gz"
        self._offers = list(read_offers(data / "unlabelled/tr-offers.csv.gz"))
        self._kafka, self._folder, self._scale = kafka, folder, scale

    def retrieval(self) -> dict[str, object]:
        """Every offer goes in through `send`, and exactly one decision must come out of `tail`."""
        offers = self._offers[: self._sized(len(self._offers))]
        KEPT.mkdir(parents=True, exist_ok=True)
        with row_writer(KEPT / "offers.csv", ("offer_id", "title")) as write:
            for offer in offers:
                write({"offer_id": offer.offer_id, "title": offer.title})
        with Rig(self._kafka, self._folder) as rig:
            rig.command("send", "products", self._products)
            rig.command("send", "offers", KEPT / "offers.csv")
            with rig.worker(cache_size=0) as worker:
                rig.reader.wait_for(1, worker.child)
                watch, early = worker.stopwatch(), len(rig.reader.arrivals)
                rig.reader.wait_for(len(offers), worker.child)
                turn = watch.stop(len(offers) - early)
                metrics, memory = worker.metrics(), worker.child.memory_mb()
            printed = rig.command("tail", "--from-start", "--idle-exit", 1)
        (KEPT / "decisions.jsonl").write_text(printed)
        decided = Counter(each["offer_id"] for each in _lines(KEPT / "decisions.jsonl"))
        if decided != Counter(offer.offer_id for offer in offers):
            raise BenchmarkError(f"{decided.total()} decisions came for {len(offers)} offers")
        self._peak = turn.rate
        return summary([turn]) | {
            "offers_decided_once": len(offers),
            "pairs_an_offer": metrics["offermatch_pairs_scored_total"] / len(offers),
            "memory_mb": memory,
        }

    def agreement(self) -> dict[str, object]:
        """The decisions that `retrieval` last kept must equal those of `offermatch match`."""
        if not (KEPT / "decisions.jsonl").exists():
            self.retrieval()
        output = self._folder / "matched.jsonl"
        run(
            [*OFFERMATCH, "match", KEPT / "offers.csv", "--catalogue", self._products, "-o", output]
        )
        streamed = {each["offer_id"]: each for each in _lines(KEPT / "decisions.jsonl")}
        matched = _lines(output)
        different = [
            each["offer_id"]
            for each in matched
            if any(
                each[name] != streamed[each["offer_id"]][name] for name in Judgement.model_fields
            )
        ]
        if different or len(matched) != len(streamed):
            raise BenchmarkError(f"`match` differs on {len(different)} offers: {different[:5]}")
        return {"offers_equal_to_match": len(matched)}

    def repeats(self) -> dict[str, object]:
        """A feed comes again each night in the bulk lane, with nothing new but its dates.

        Before the first three nights nothing else happens. Before each of the next three, 1% of
        the products get a new price, and before each of the last three, one product is added.
        """
        products, chance = list(read_products(self._products)), Random(0)

        def repriced(night: int) -> list[Product]:
            chosen = chance.sample(products, len(products) // 100)
            return [each.model_copy(update={"price": 10.0 + night}) for each in chosen]

        def added(night: int) -> list[Product]:
            return [Product(product_id=f"new-{night}", title=f"New product {night}")]

        feed = self._renamed(self._offers[: self._sized(2_000)], self._sized(10_000), "feed")
        with self._worker() as worker:
            rig = worker.rig

            def night(changes: list[Product]) -> Turn:
                rig.send(rig.encode(changes), rig.topics.products)
                time.sleep(_TAKING_UP_S if changes else 0)
                dated = {"updated_at": datetime.now(UTC)}
                offers = rig.encode(offer.model_copy(update=dated) for offer in feed)
                return worker.drain(offers, rig.topics.offers_bulk)

            night([])
            return summary([night([]) for _ in range(3)]) | {
                f"after_products_{change.__name__}": summary([night(change(n)) for n in range(3)])
                for change in (repriced, added)
            }

    def cache(self) -> dict[str, object]:
        """17% of the offers repeat an earlier one's title. Both workers get the same offers."""
        random, fresh, earlier = Random(0), iter(self._offers), []
        turns = {"on": [], "off": []}
        with self._worker() as on, self._worker(cache_size=0) as off:
            for number in range(3):
                offers = []
                for _ in range(self._sized(1_200)):
                    if earlier and random.random() < REPEATED_SHARE:
                        offers.append(random.choice(earlier))
                    else:
                        offers.append(next(fresh))
                        earlier.append(offers[-1])
                messages = on.rig.encode(self._renamed(offers, len(offers), f"turn{number}"))
                turns["on"].append(on.drain(messages))
                turns["off"].append(off.drain(messages))
        gain = median(a.rate / b.rate for a, b in zip(*turns.values(), strict=True))
        return {"gain": gain} | {name: summary(turns[name]) for name in turns}

    def latency(self) -> dict[str, object]:
        """Just after the start, when every product is still to be tokenised, and in service."""
        rate = self._rate or self._peak / 3
        unused = iter(Random(0).sample(self._offers, len(self._offers)))
        with self._worker(cache_size=0) as worker:

            def timed(seconds: float) -> dict[str, object]:
                offers = worker.rig.encode(islice(unused, self._sized(seconds * rate)))
                watch = worker.stopwatch()
                figures = percentiles(worker.open_loop(offers, rate))
                return figures | {"cores": watch.stop(len(offers)).cores}

            just_started = timed(10)
            worker.drain(worker.rig.encode(islice(unused, self._sized(8_000))))
            return {"offered_per_s": rate, "just_started": just_started, "in_service": timed(30)}

    def lanes(self) -> dict[str, object]:
        """The same light real-time load, first alone and then against a bulk backlog."""
        count = self._sized(10 * IDLE_OFFERS_PER_S)
        with self._worker(cache_size=0) as worker:
            rig = worker.rig
            urgent = rig.encode(self._offers[-2 * count :])
            backlog = rig.encode(self._renamed(self._offers, 50_000, "bulk"))
            idle = percentiles(worker.open_loop(urgent[:count], IDLE_OFFERS_PER_S))
            rig.send(backlog, rig.topics.offers_bulk)
            watch, before = worker.stopwatch(), len(rig.reader.arrivals)
            busy = percentiles(worker.open_loop(urgent[count:], IDLE_OFFERS_PER_S))
            bulk = watch.stop(len(rig.reader.arrivals) - before - count)
        allowed = 2 * idle["p99_ms"] + 50
        return {"idle": idle, "busy": busy, "allowed_p99_ms": allowed, "bulk_per_s": bulk.rate}

    def swap(self) -> dict[str, object]:
        """A bundle is published under a third of peak load, from a process of low priority."""
        rate, models, default = self._peak / 3, self._folder / "models", Bundle.open(None)
        other = default.with_calibration(default.calibration, self._folder / "next", name="next")
        publish = ["nice", "-n", 19, *OFFERMATCH, "model", "publish"]
        run([*publish, default.path, "--to", models])
        with self._worker(cache_size=0, model=models) as worker, ThreadPoolExecutor() as pool:
            rig = worker.rig
            offers = iter(rig.encode(self._offers[:20_000]))
            calm = self._watched(worker, islice(offers, self._sized(4 * rate)), rate)
            published = pool.submit(run, [*publish, other.path, "--to", models])

            def until_swapped() -> Iterator[Message]:
                for message in offers:
                    yield message
                    if published.done():
                        published.result()
                        newest = rig.codec.decode_decision(rig.reader.arrivals[-1].value)
                        if newest.model.name == other.name:
                            yield from islice(offers, self._sized(rate))  # The old model closes.
                            return
                raise BenchmarkError("the worker never took the published model")

            return {"before": calm, "during": self._watched(worker, until_swapped(), rate)}

    @cached_property
    def _peak(self) -> float:
        """Offers a second: as `retrieval` found, or else from a short run."""
        with self._worker(cache_size=0) as worker:
            return worker.drain(worker.rig.encode(self._offers[: self._sized(2_500)])).rate

    @contextmanager
    def _worker(self, **settings: object) -> Iterator[Worker]:
        """Yield a worker that has the catalogue and has decided a few other offers."""
        with Rig(self._kafka, self._folder) as rig:
            rig.send(rig.encode(read_products(self._products)), rig.topics.products)
            with rig.worker(**settings) as worker:
                worker.drain(rig.encode(self._renamed(self._offers[40_000:], 200, "warm")))
                yield worker

    def _watched(self, worker: Worker, offers: Iterator[Message], rate: float) -> dict[str, float]:
        first = len(worker.rig.reader.arrivals)
        latencies = worker.open_loop(offers, rate)
        gaps = (b.at - a.at for a, b in pairwise(worker.rig.reader.arrivals[first:]))
        return percentiles(latencies) | {"longest_pause_ms": 1000 * max(gaps)}

    def _renamed(self, offers: list[Offer], count: int, kind: str) -> list[Offer]:
        titles = (offer.title for offer in islice(cycle(offers), count))
        return [Offer(offer_id=f"{kind}-{n}", title=title) for n, title in enumerate(titles)]

    def _sized(self, count: float) -> int:
        return max(2, round(count * self._scale))


def _lines(file: Path) -> list[dict]:
    with file.open() as lines:
        return [json.loads(line) for line in lines]


def main() -> None:
    flags = broker.parser(__doc__)
    flags.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    flags.add_argument("--scale", type=float, default=1, help="multiplies counts and durations")
    flags.add_argument("--rate", type=float, default=0, help="offers a second for `latency`")
    given = flags.parse_args()
    figures = {}
    with (
        tempfile.TemporaryDirectory(prefix="bench-") as folder,
        broker.kafka(Path(folder), given.brokers) as kafka,
    ):
        bench = Bench(given.data, kafka, Path(folder), given.scale, given.rate)
        for part in given.parts:
            figures[part] = getattr(bench, part)()
            say(f"{part}: {json.dumps(rounded(figures[part]))}")
    finish(figures)


if __name__ == "__main__":
    main()
