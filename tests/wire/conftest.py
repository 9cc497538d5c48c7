import subprocess
from pathlib import Path

import pytest
from tests.support.kafka import classpath, require_java
from tests.support.registry import Gate

JAVA = Path(__file__).parent / "java"


@pytest.fixture
def gate(registry_url):
    with Gate(registry_url) as gate:
        yield gate


@pytest.fixture(scope="package")
def java():
    """Asks AvroPeer.java: (command, schema file, argument) -> its answer."""
    require_java()
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath(JAVA / "avro.pom.xml")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*command, JAVA / "AvroPeer.java"], **pipes) as peer:

        def ask(*request):
            print(*request, sep="\t", file=peer.stdin, flush=True)
            return peer.stdout.readline().strip()

        yield ask
