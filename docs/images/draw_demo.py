"""Runs the demo and saves what it prints as demo.svg beside this file: `make picture`."""

import logging
import re
from pathlib import Path

from rich.console import Console

from offermatch.app.demo import run_demo
from offermatch.app.demo_view import FULL_WIDTH, view
from offermatch.settings import Settings

logging.basicConfig(level=logging.ERROR)
console = Console(record=True, width=FULL_WIDTH)
console.print(view(run_demo(Settings()), FULL_WIDTH))
picture = console.export_svg(title="make demo", unique_id="demo")
# Rich's template would fetch a font from the web each time that the picture is shown.
picture = re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.S)
Path(__file__).with_name("demo.svg").write_text(picture, "utf-8")
