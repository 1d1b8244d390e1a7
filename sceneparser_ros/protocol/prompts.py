"""The questions that checkpoints are trained on, and the chat layout around them."""

REPETITION_PENALTY = 1.05
SYSTEM = "You are a helpful assistant"
PREFIX = "Return a single JSON object only.\n"
SCENE = "Parse all interactive objects in this image and return structured outputs."
TARGET = (
    "Parse {} in this image and return object bbox, part bboxes, "
    "and affordance points when available."
)

IMAGE_TOKEN = "<|image_pad|>"
END_TOKEN = "<|im_end|>"
# A prompt is BEFORE_IMAGE, one IMAGE_TOKEN a cell, AFTER_IMAGE, the question, AFTER_QUESTION.
BEFORE_IMAGE = f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n<|vision_start|>"
AFTER_IMAGE = "<|vision_end|>"
AFTER_QUESTION = "<|im_end|>\n<|im_start|>assistant\n"


def question(target: str | None, template: str = TARGET) -> str:
    """The paper's evaluation question for one category, or for the whole scene."""
    return PREFIX + (SCENE if target is None else template.format(target))


def chat(text: str, cells: int = 1) -> str:
    """The whole prompt, for engines that take text."""
    return BEFORE_IMAGE + IMAGE_TOKEN * cells + AFTER_IMAGE + text + AFTER_QUESTION
