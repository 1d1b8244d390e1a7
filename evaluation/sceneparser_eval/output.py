"""Showing results."""

import json
from typing import Any


def show(result: dict[str, Any], as_json: bool) -> None:
    """Entries with like keys become rows of one table. Fractions are shown as percentages."""
    if as_json:
        print(json.dumps(result, indent=1))
        return

    def cell(value: object) -> str:
        value = "-" if value is None else value
        return f"{value * 100:.1f}" if isinstance(value, float) else str(value)

    width = max(map(len, result))
    heading: list[str] = []
    for name, entry in result.items():
        values = entry if isinstance(entry, dict) else {"": entry}
        if list(values) != heading:
            print(end="\n" if heading else "")
            heading = list(values)
            if any(heading):
                print(" " * width, *(f"{key:>12}" for key in heading))
        print(f"{name:{width}}", *(f"{cell(value):>12}" for value in values.values()))
