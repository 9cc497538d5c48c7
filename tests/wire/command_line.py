"""Runs a command in this process, on a test's topics."""

import typer
from typer.testing import CliRunner

from offermatch.cli import dead_letters, send, tail, topics

_app = typer.Typer()
_app.add_typer(topics.app, name="topics")
_app.add_typer(dead_letters.app, name="dead-letters")
_app.command("send")(send.command)
_app.command("tail")(tail.command)


def run(settings, *arguments):
    """Errors are raised, where the real command line would print them."""
    flags = ["--brokers", settings.brokers, "--topic-prefix", settings.topic_prefix]
    flags += ["--set", f"broker_timeout_s={settings.broker_timeout_s}"]
    return CliRunner().invoke(_app, [*arguments, *flags], catch_exceptions=False)
