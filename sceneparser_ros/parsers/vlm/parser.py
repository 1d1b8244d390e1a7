"""The parser for SceneParser checkpoints."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Event

import torch

from sceneparser_ros.core.arrays import Size
from sceneparser_ros.core.config import ModelConfig
from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.core.hierarchy import Answer, Scene, Stats
from sceneparser_ros.models.devices import is_out_of_memory, pick_dtype
from sceneparser_ros.parsers.answers import answer_from, failed_answer, scene_from
from sceneparser_ros.parsers.base import Parser, Request
from sceneparser_ros.parsers.vlm.decoder import Decoder, Job
from sceneparser_ros.parsers.vlm.drafts import OutlineDrafter
from sceneparser_ros.parsers.vlm.engine import Engine
from sceneparser_ros.parsers.vlm.layers import Layers
from sceneparser_ros.parsers.vlm.memory import Memory
from sceneparser_ros.parsers.vlm.speller import Speller
from sceneparser_ros.parsers.vlm.streams import Streams, thumbnail
from sceneparser_ros.parsers.vlm.transcript import Transcript
from sceneparser_ros.protocol import prompts
from sceneparser_ros.protocol.answers import read_nodes
from sceneparser_ros.protocol.formats import to_hierarchy
from sceneparser_ros.protocol.images import model_size

GPU_BATCH = 8


class VlmParser(Parser):
    def __init__(
        self,
        name: str,
        folder: Path,
        device: torch.device,
        settings: ModelConfig,
        layers: Layers | None = None,
    ) -> None:
        self.name = name
        self.folder = folder
        self.batch_size = settings.batch_size or (GPU_BATCH if device.type == "cuda" else 1)
        self._on_device = torch.cuda.device(device) if device.type == "cuda" else nullcontext()
        dtype = pick_dtype(settings.dtype, device)
        try:
            with self._on_device:
                self.engine = Engine(folder, device, dtype, settings.quantize, layers)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise ModelError(f"{name} does not fit on {device}; set quantize=nf4") from None
            raise
        self.decoder = Decoder(self.engine, settings.max_tokens)
        self._limits = self.engine.config.image.model_copy()
        self._limits.max_pixels = settings.max_pixels or self._limits.max_pixels
        self._speller = Speller(self.engine.automaton, self.engine.vocabulary)
        self.forget()

    def forget(self) -> None:
        """Drop what earlier answers have taught the drafts. This changes speed only."""
        self.memory = Memory()
        self._streams = Streams()

    @torch.inference_mode()
    def _parse(self, requests: Sequence[Request], cancel: Event | None) -> list[Scene]:
        with self._on_device:
            try:
                jobs = self._decode(requests, cancel)
                return [self._scene(r, job) for r, job in zip(requests, jobs, strict=True)]
            except ModelError as error:
                reason = str(error)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                reason = "out of memory; lower max_pixels or max_tokens, or set quantize=nf4"
            self.engine.reset()  # out here, where the traceback no longer holds any tensor
        if len(requests) > 1:
            return [self._parse([request], cancel)[0] for request in requests]
        questions = requests[0].questions
        return [scene_from(questions, [failed_answer(reason)] * len(questions))]

    def _decode(self, requests: Sequence[Request], cancel: Event | None) -> list[Job]:
        jobs = []
        greys = []
        for request in requests:
            size = model_size(request.size, self._limits, self.engine.config.vision.cell)
            greys.append(thumbnail(request.rgb))
            earlier = self._streams.expected(request.stream, greys[-1])
            lanes = [
                self.decoder.lane(
                    prompts.question(target),
                    OutlineDrafter(self._speller, self.memory, target, earlier.get(target, ())),
                )
                for target in request.questions
            ]
            jobs.append(Job(request.rgb, size, lanes))
        self.decoder.decode(jobs, cancel)
        for request, job, grey in zip(requests, jobs, greys, strict=True):
            pairs = zip(request.questions, (lane.transcript for lane in job.lanes), strict=True)
            answers = {target: t.nodes for target, t in pairs if t.status == "ok"}
            self._streams.keep(request.stream, grey, answers)
            for nodes in answers.values():
                self.memory.learn(nodes)
        return jobs

    def _scene(self, request: Request, job: Job) -> Scene:
        transcripts = [lane.transcript for lane in job.lanes]
        tokens = sum(len(transcript.tokens) for transcript in transcripts)
        stats = Stats(tokens=tokens, passes=max(lane.passes for lane in job.lanes))
        answers = [self._answer(transcript, request.size) for transcript in transcripts]
        return scene_from(request.questions, answers, stats, request.size)

    def _answer(self, transcript: Transcript, size: Size) -> Answer:
        text = self.engine.vocabulary.decode(transcript.tokens)
        if transcript.status == "failed":
            return failed_answer(transcript.error, text)
        grammar = self.engine.automaton.grammar
        nodes = read_nodes(text, grammar) if transcript.nodes or not transcript.error else []
        nodes, scores = to_hierarchy(nodes, transcript.scores, grammar)
        return answer_from(text, nodes, size, transcript.error, scores)
