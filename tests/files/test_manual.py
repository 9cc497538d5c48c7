import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_python_page_runs_as_written(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(block, {})
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.startswith("MATCH tea-1kg ") and last.endswith(" True")
