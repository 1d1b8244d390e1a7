"""The same checkpoint and prompts under other engines, behind our parser interface."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import Any

import torch
from PIL import Image

from sceneparser_ros.core.errors import InputError
from sceneparser_ros.core.hierarchy import Scene, Stats
from sceneparser_ros.parsers.answers import answer_from, failed_answer, scene_from
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.vlm.config import read_config
from sceneparser_ros.parsers.vlm.vocabulary import Vocabulary
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.answers import read_nodes

MAX_TOKENS = 2048


class Peer(Parser):
    def __init__(self, folder: Path, max_pixels: int = 0) -> None:
        self.name = type(self).__name__
        self.config = read_config(folder)
        self.vocabulary = Vocabulary(folder, self.config)
        self._limits = self.config.image.model_dump(include={"min_pixels", "max_pixels"})
        if max_pixels:
            self._limits["max_pixels"] = max_pixels

    @abstractmethod
    def generate(self, image: Image.Image, questions: list[str]) -> list[list[int]]:
        """Each question's answer tokens, all asked in one batch."""

    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        [request] = requests
        answers = []
        questions = [prompts.question(target) for target in request.questions]
        written = self.generate(Image.fromarray(request.rgb), questions)
        for text in map(self.vocabulary.decode, written):
            try:
                answers.append(answer_from(text, read_nodes(text), request.size))
            except InputError as error:
                answers.append(failed_answer(error, text))
        stats = Stats(tokens=sum(map(len, written)), passes=max(map(len, written)))
        return [scene_from(request.questions, answers, stats)]


class Transformers(Peer):
    """Greedy `generate`, with transformers' own image processing."""

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        dtype: torch.dtype,
        *,
        compiled: bool = False,
        max_pixels: int = 0,
    ) -> None:
        import transformers

        from sceneparser_ros.models.pretrained import load_pretrained

        super().__init__(folder, max_pixels)
        kind = transformers.Qwen2_5_VLForConditionalGeneration
        self.model = load_pretrained(kind, folder, device, dtype=dtype)
        self._images = transformers.Qwen2VLImageProcessorPil.from_pretrained(folder, **self._limits)
        self._options: dict[str, Any] = {"max_new_tokens": MAX_TOKENS}
        if compiled:
            how: Any = transformers.CompileConfig()
            how._compile_all_devices = True  # it leaves a CPU uncompiled otherwise
            # Attention covers the whole static cache, so give it no more than answers need.
            self._options = {"cache_implementation": "static", "compile_config": how}
            self._options["max_length"] = 1280

    def inputs(self, image: Image.Image, questions: list[str]) -> dict[str, torch.Tensor]:
        seen = self._images([image] * len(questions), return_tensors="pt")
        cells = int(seen["image_grid_thw"][0].prod()) // self.config.vision.spatial_merge_size**2
        rows = [self.vocabulary.encode(prompts.chat(q, cells), special=True) for q in questions]
        width = max(map(len, rows))
        # Padded with a token that every prompt holds anyway, which leaves the penalty unchanged.
        ids = torch.tensor([row[:1] * (width - len(row)) + row for row in rows])
        inputs = {
            "input_ids": ids,
            "attention_mask": torch.tensor([[0] * (width - len(r)) + [1] * len(r) for r in rows]),
            "mm_token_type_ids": (ids == self.vocabulary.image).int(),
            **seen,
        }
        return {name: tensor.to(self.model.device) for name, tensor in inputs.items()}

    def generate(self, image: Image.Image, questions: list[str]) -> list[list[int]]:
        inputs = self.inputs(image, questions)
        end = self.vocabulary.end
        output = self.model.generate(
            **inputs,
            **self._options,
            do_sample=False,
            repetition_penalty=prompts.REPETITION_PENALTY,
            eos_token_id=end,
            pad_token_id=end,
        )
        rows = output[:, inputs["input_ids"].shape[1] :].tolist()
        return [row[: row.index(end) + 1] if end in row else row for row in rows]


class Vllm(Peer):
    def __init__(self, folder: Path, dtype: torch.dtype, *, max_pixels: int = 0) -> None:
        import vllm

        super().__init__(folder, max_pixels)
        self._engine = vllm.LLM(
            str(folder),
            dtype=str(dtype).removeprefix("torch."),
            max_model_len=4096,
            gpu_memory_utilization=0.6,
            limit_mm_per_prompt={"image": 1, "video": 0},
            mm_processor_kwargs=self._limits,
        )
        self._sampling = vllm.SamplingParams(
            temperature=0,
            repetition_penalty=prompts.REPETITION_PENALTY,
            max_tokens=MAX_TOKENS,
            stop_token_ids=[self.vocabulary.end],
            detokenize=False,
        )

    def generate(self, image: Image.Image, questions: list[str]) -> list[list[int]]:
        asked = [
            {"prompt": prompts.chat(q), "multi_modal_data": {"image": image}} for q in questions
        ]
        results = self._engine.generate(asked, self._sampling, use_tqdm=False)
        return [list(result.outputs[0].token_ids) for result in results]
