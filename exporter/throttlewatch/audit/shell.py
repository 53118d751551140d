"""As much of a shell command as the lifecycle checks need."""

import itertools
import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

_SHELLS = ("sh", "ash", "dash", "bash", "zsh", "ksh")
_SEPARATORS = ";&|()\n"
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")
_COMMENT = re.compile(r"[ \t]#")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_REDIRECTION = re.compile(r"[0-9]*[<>].*|&>.*")
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smh]?)")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}


class Command(NamedTuple):
    """One simple command of a shell script."""

    words: list[str]
    conditional: bool  # in a branch or a loop
    piped: bool  # or in the background, so in a shell of its own


class Script(NamedTuple):
    """What a container or a hook runs, split into commands."""

    shell: str | None  # None for a program that is run directly
    commands: list[Command]

    @property
    def passes_sigterm(self) -> bool:
        # bash replaces itself with a lone command; whether sh does depends on the image.
        if self.shell == "bash" and len(self.commands) == 1 and not self.commands[0].piped:
            return True
        return any(
            (
                words[0] == "exec"
                and words[1:]
                and not _REDIRECTION.fullmatch(words[1])
                and not piped
            )
            or (words[0] == "trap" and {"TERM", "SIGTERM", "15"} & {w.upper() for w in words[2:]})
            for words, _, piped in self.commands
        )

    @property
    def sleep_seconds(self) -> int:
        """All certain sleeps, and the longest of those in branches."""
        certain = sum(_sleep(each.words) for each in self.commands if not each.conditional)
        possible = (_sleep(each.words) for each in self.commands if each.conditional)
        return math.ceil(certain + max(possible, default=0))

    @property
    def only_sleeps(self) -> bool:
        return bool(self.commands) and all(_sleep(each.words) for each in self.commands)


def parse_script(words: Sequence[str]) -> Script:
    """`words` is a container's or a hook's command."""
    if words and os.path.basename(words[0]) in ("env", "busybox"):
        words = list(itertools.dropwhile(_ASSIGNMENT.fullmatch, words[1:]))
    if words and (shell := os.path.basename(words[0])) in _SHELLS:
        for index, word in enumerate(words):
            if "c" in word and re.fullmatch("-[a-z]+", word):
                text = next((each for each in words[index + 1 :] if not each.startswith("-")), "")
                return Script(shell, _commands(text))
    return Script(None, [Command(list(words), False, False)] if words else [])


def _commands(text: str) -> list[Command]:
    text = "\n".join(map(_without_comment, text.replace("\\\n", " ").split("\n")))
    lexer = shlex.shlex(
        re.sub(r"(?<=[<>])&|&(?=>)", "", text), posix=True, punctuation_chars=_SEPARATORS
    )
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # quoting that only a real shell can follow
        return []
    commands: list[Command] = []
    words: list[str] = []
    depth = 0
    for token in (*tokens, ";"):
        if token and not token.strip(_SEPARATORS):
            if words:
                commands.append(Command(words, depth > 0, token.strip("()\n") in ("|", "&")))
            words = []
        elif not words and token in ("fi", "done", "esac", "}"):
            depth -= token != "}"
        elif not words and (token in _KEYWORDS or _ASSIGNMENT.fullmatch(token)):
            depth += token in ("if", "do")
        else:
            depth += not words and token == "case"
            words.append(token)
    return commands


def _without_comment(line: str) -> str:
    """A # before a quote may be inside a string, unless it begins the line."""
    if line.lstrip(" \t").startswith("#"):
        return ""
    comment = _COMMENT.search(line, max(line.rfind("'"), line.rfind('"')) + 1)
    return line[: comment.start()] if comment else line


def _sleep(words: Sequence[str]) -> float:
    name, *arguments = words[1:] if words[0] == "exec" and words[1:] else words
    durations = filter(None, map(_DURATION.fullmatch, arguments))
    return (
        sum(float(each[1]) * _UNITS[each[2]] for each in durations)
        if os.path.basename(name) == "sleep"
        else 0
    )
