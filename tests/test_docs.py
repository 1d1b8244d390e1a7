"""The manual's links lead somewhere, and its commands exist."""

import argparse
import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = {
    "sceneparser": "sceneparser_ros",
    "sceneparser-eval": "sceneparser_eval",
    "sceneparser-train": "sceneparser_training",
}
CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
SHELL_OPERATORS = {"|", "&&", "||", ";"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page: Path) -> str:
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """The headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@cache
def subcommands(program: str) -> dict[str, argparse.ArgumentParser]:
    """Taken from the parser that the program's `main` builds, which is then not run."""
    module = f"{PACKAGES[program]}.cli"
    with mock.patch(f"{module}.run") as run:
        resolve_name(f"{module}:main")([])
    parser = run.call_args.args[0]
    [action] = parser._subparsers._group_actions
    return action.choices


def shell_commands(page: Path) -> Iterator[list[str]]:
    for language, block in CODE_BLOCK.findall(page.read_text()):
        if language not in ("bash", "sh"):
            continue
        for line in block.replace("\\\n", " ").splitlines():
            words: list[str] = []
            for word in shlex.split(line, comments=True):
                if word in SHELL_OPERATORS:
                    yield words
                    words = []
                elif words or "=" not in word:  # a leading NAME=VALUE only sets a variable
                    words.append(word)
            yield words


def our_commands(page: Path) -> Iterator[tuple[str, list[str]]]:
    """Each program with its arguments, whether it is started by name or as `-m PACKAGE`."""
    for words in shell_commands(page):
        for program, package in PACKAGES.items():
            if words[:1] == [program]:
                yield program, words[1:]
            elif "-m" in words and package in words:
                yield program, words[words.index(package) + 1 :]


def unknown_words(page: Path) -> Iterator[str]:
    for program, (name, *arguments) in our_commands(page):
        if name == "--help":
            continue
        command = subcommands(program).get(name)
        if command is None:
            yield f"{program} {name}"
            continue
        for argument in arguments:
            flag = argument.partition("=")[0]
            if flag.startswith("--") and flag not in command._option_string_actions:
                yield f"{program} {name} {flag}"


@every_page
def test_links_and_anchors_resolve(page):
    assert list(broken_links(page)) == []


@every_page
def test_commands_use_only_subcommands_and_flags_that_exist(page):
    assert list(unknown_words(page)) == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in prose(readme)] == []


def test_mistakes_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## The `run` step\n"
        "[good](#the-run-step), [bad](page.md#comment), [bad](gone.md)\n"
        "```bash\n"
        "# comment\n"
        "sceneparser parse a.jpg --tree \\\n  --tre  # --unread\n"
        "cd runs && A=1 sceneparser-eval scores | sort --stable\n"
        "torchrun --nnodes 2 -m sceneparser_training label a.jpg --out=b --wrong\n"
        "```\n"
    )
    assert list(broken_links(page)) == ["page.md#comment", "gone.md"]
    assert list(unknown_words(page)) == [
        "sceneparser parse --tre",
        "sceneparser-eval scores",
        "sceneparser-train label --wrong",
    ]
