"""The names that a taught folder knows. Reading them needs no torch."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.models.coco import COCO
from sceneparser_ros.models.hub import TAUGHT_MANIFEST

SHIPPED = Path(__file__).parent / "taught"
MANIFEST = TAUGHT_MANIFEST
ANY = "*"  # the object of a head that was fitted on that part of every object


class PartHead(BaseModel):
    object: str
    part: str
    action: str  # empty if it has none
    also: list[str] = []  # further actions at the same place
    photographs: int  # that it was fitted on

    @property
    def actions(self) -> list[str]:
        return [self.action, *self.also] if self.action else []


class Net(BaseModel):
    """What one `BoxNet` finds."""

    objects: list[str]
    parts: list[PartHead]


class Manifest(BaseModel):
    format: Literal[2] = 2
    credit: str = ""
    parts: list[PartHead] = []
    borrowed: dict[str, dict[str, str]] = {}  # object -> part of ANY object -> action
    # Beside DETR's, objects are found in three ways: by name, from a few photographs, from many.
    named: list[str] = []
    shown: list[str] = []
    nets: list[Net] = []
    names: list[str] = []  # all that SigLIP chooses among

    def vocabulary(self) -> dict[str, dict[str, list[str]]]:
        """Each object's parts, and their actions."""
        by_nets = [name for net in self.nets for name in net.objects]
        names = sorted({*COCO, *self.named, *self.shown, *by_nets})
        words = {name: {head.part: head.actions for head in self.parts_of(name)} for name in names}
        for head in (head for net in self.nets for head in net.parts):
            words[head.object][head.part] = head.actions
        return words

    def parts_of(self, name: str) -> list[PartHead]:
        own = [head for head in self.parts if head.object == name]
        lent = []
        for part, action in self.borrowed.get(name, {}).items():
            if all(head.part != part for head in own) and (borrowed := self.lent(part, action)):
                lent.append(borrowed)
        return own + lent

    def lent(self, part: str, action: str) -> PartHead | None:
        """That part's head for any object; or else that of the one object that has it."""
        heads = sorted((h for h in self.parts if h.part == part), key=lambda h: h.object != ANY)
        return heads[0].model_copy(update={"action": action, "also": []}) if heads else None


def read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        later = "; a later version may have written it" if first["loc"] == ("format",) else ""
        raise ModelError(f"{folder / MANIFEST}: {first['loc']}: {first['msg']}{later}") from None
    except OSError as error:
        raise ModelError(f"{folder / MANIFEST}: {error.strerror}") from None
