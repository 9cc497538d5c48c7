"""Three `make kafka` nodes that replicate every topic, as a production cluster does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.support.kafka import LocalKafka

_CLUSTER_ID = "offermatch-test-nodesA"
# Several partitions spread the coordinators over the nodes.
_REPLICATED = """
default.replication.factor=3
min.insync.replicas=2
offsets.topic.replication.factor=3
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
transaction.state.log.num.partitions=3
leader.imbalance.check.interval.seconds=5
"""


class LocalCluster:
    """A context manager. Any one of its `nodes` may be stopped and started again."""

    def __init__(self, folder, properties=""):
        self.nodes = [
            LocalKafka(folder / str(number), properties + _REPLICATED, _CLUSTER_ID)
            for number in range(3)
        ]
        self.address = ",".join(node.address for node in self.nodes)
        voters = [f"{at}@127.0.0.1:{node.controller_port}" for at, node in enumerate(self.nodes)]
        for number, node in enumerate(self.nodes):
            node.properties += f"node.id={number}\ncontroller.quorum.voters={','.join(voters)}"

    def __enter__(self):
        with ExitStack() as started, ThreadPoolExecutor(len(self.nodes)) as pool:
            started.push(self)
            # None comes up without a second.
            list(pool.map(LocalKafka.start, self.nodes))
            started.pop_all()
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
