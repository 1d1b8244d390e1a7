"""The prompts that the released checkpoint was trained on."""

from sceneparser_ros.protocol import prompts

_WHAT = "object bbox, part bboxes, and affordance points when available"
_SENTENCES = [
    "Parse {} in this image and return §.",
    "Parse the target {} and return §.",
    "Return a hierarchical parse for {} with §.",
    "Describe {} with §.",
    *(f"{verb} {{}} and return §." for verb in ("Find", "Detect", "Identify", "Mark", "Point to")),
    "Locate {} and output §.",
    *(f"{verb} {{}} in the image and return §." for verb in ("Find", "Indicate")),
    "Locate {} in the image and return a JSON parse with §.",
    *(f"Please {verb} {{}} and return §." for verb in ("detect", "locate", "identify", "parse")),
    *(f"Can you {verb} {{}} and return §?" for verb in ("find", "locate")),
    "Show where {} is and return §.",
    "Return the interaction-oriented parse of {} with §.",
    "Given {}, return § in JSON.",
    "Output a structured parse of {} with §.",
    "Parse {}. Use §.",
]
TARGETS = [
    (first + sentence[1:]).replace("§", _WHAT)
    for sentence in _SENTENCES
    for first in (sentence[0], sentence[0].lower())
]
# Their training, unlike their evaluation, has a full stop here and a line break there.
AROUND_IMAGE = (
    prompts.BEFORE_IMAGE.replace(prompts.SYSTEM, prompts.SYSTEM + "."),
    prompts.AFTER_IMAGE + "\n",
)
MOST_PROMPT_TOKENS = 320  # beside the image and the nodes, at a token a byte
