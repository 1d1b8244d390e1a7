"""How to know each text file that the commands write, so that they replace no other."""

from sceneparser_ros.cli.text_formats import TextFormat

_JSON = (".json",)
_LINES = (".jsonl", ".json")

ANNOTATIONS = TextFormat(
    "annotations", rb'\{(?![^\n]*"(stats|gt)":)(?=[^\n]*"objects")[^\n]*"image_path"', _LINES
)
ANSWERS = TextFormat("answers", rb'\{"gt":', _LINES)
# The authors' scorer has other keys before these.
METRICS = TextFormat("scores", rb'\{(?!\s*"(object|scene)": \{).*"(L1|ParseRate)":', _JSON)
PLANS = TextFormat("plans", rb'\{"number": \d+, "condition":', _LINES)
REPORT = TextFormat("a report", rb"<!doctype html>.*<title>sceneparser: ", (".html", ".htm"))
TIMINGS = TextFormat("timings", rb'\{.*"floor_ms_per_token":', _JSON)
