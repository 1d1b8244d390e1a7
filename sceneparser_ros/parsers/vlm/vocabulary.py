"""The checkpoint's tokenizer, with every added token on the id that the weights expect."""

from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.files import read_json
from sceneparser_ros.parsers.vlm.config import Config
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.coordinates import BINS, write_bins

_QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_CHAT_TOKENS = (
    prompts.END_TOKEN,
    prompts.IMAGE_TOKEN,
    "<|im_start|>",
    "<|vision_start|>",
    "<|vision_end|>",
)
# Byte-level BPE spells printable bytes as themselves, and the others from U+0100 upwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_OF_CHARACTER = {byte: byte for byte in _PRINTABLE} | {
    256 + index: byte for index, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}


def load_tokenizer(folder: Path) -> Tokenizer:
    """Build the tokenizer from `tokenizer.json`, or from `vocab.json` and `merges.txt`.

    Rex-Omni and its descendants declare coordinate tokens on ids that their vocabulary still
    gives to rare words. Stock loaders then move every added token up by 1,000, past the
    embeddings. Here the added tokens take over those entries, whose merges are dropped.
    """
    whole = read_json(folder / "tokenizer.json", required=False)
    added = {token["content"]: token["id"] for token in whole.get("added_tokens", [])}
    added |= read_json(folder / "added_tokens.json", required=False)
    settings = read_json(folder / "tokenizer_config.json", required=False)
    added |= {t["content"]: int(i) for i, t in settings.get("added_tokens_decoder", {}).items()}

    words, merges = _byte_pairs(folder, whole)
    claimed = set(added.values())
    words = {word: i for word, i in words.items() if i not in claimed}
    merges = [(a, b) for a, b in merges if a + b in words and a in words and b in words]

    tokenizer = Tokenizer(models.BPE(words | added, merges))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_QWEN_SPLIT), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(sorted(added, key=added.__getitem__))
    return tokenizer


def _byte_pairs(folder: Path, whole: dict[str, Any]) -> tuple[dict[str, int], list[Any]]:
    if whole:
        words = whole["model"]["vocab"]
        merges = whole["model"]["merges"]
        return words, [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    try:
        return models.BPE.read_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
    except Exception as error:  # tokenizers raises nothing narrower
        raise ModelError(
            f"{folder}: needs tokenizer.json, or vocab.json and merges.txt ({error})"
        ) from None


class Vocabulary:
    def __init__(self, folder: Path, config: Config) -> None:
        self._tokenizer = load_tokenizer(folder)
        self.size = config.text.vocab_size
        special = {t.content: i for i, t in self._tokenizer.get_added_tokens_decoder().items()}
        coordinates = [write_bins([n]) for n in range(BINS)]
        for name in (*_CHAT_TOKENS, *coordinates):
            if name not in special:
                raise ModelError(f"{folder}: the tokenizer has no token {name}")
            if special[name] >= self.size:
                raise ModelError(
                    f"{folder}: token {name} has id {special[name]}, past the {self.size} "
                    "embeddings; the tokenizer was saved with its added tokens shifted"
                )
        self.end = special[prompts.END_TOKEN]
        self.image = special[prompts.IMAGE_TOKEN]
        if self.image != config.image_token_id:
            raise ModelError(
                f"{folder}: {prompts.IMAGE_TOKEN} has id {self.image} in the tokenizer, "
                f"but {config.image_token_id} in config.json"
            )
        self.coordinates = [special[name] for name in coordinates]  # bin -> id
        self.bin_of = {token: n for n, token in enumerate(self.coordinates)}
        self.spellings = [b""] * self.size  # id -> bytes; empty for special and unused ids
        for word, token in self._tokenizer.get_vocab().items():
            if word not in special and token < self.size:
                self.spellings[token] = word.translate(BYTE_OF_CHARACTER).encode("latin-1")

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        """Unless `special`, text such as <|im_end|> stays text, so a target cannot end a prompt."""
        self._tokenizer.encode_special_tokens = not special
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def spell(self, tokens: list[int]) -> bytes:
        return b"".join(self.spellings[token] for token in tokens)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))
