"""Flags made from the option groups, in openai-whisper's spelling."""

import argparse
import re
from argparse import SUPPRESS
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin

from wordclock.errors import UsageError
from wordclock.options import OptionGroup
from wordclock.version import __version__

BOOLEANS = {"true": True, "false": False}
SPELLING = "Hyphens work for underscores, a switch alone means True, and None turns a setting off."


class Parser(argparse.ArgumentParser):
    """Add flags, call `parse(argv)`, then build each group with `Group.pick(vars(arguments))`.

    `everyday` names the options that the help lists first, in that order.
    """

    def __init__(self, command: str, description: str, everyday: Sequence[str] = (), **details: Any) -> None:
        prog = f"wordclock {command}".strip()
        super().__init__(prog, description=description, formatter_class=_Help, add_help=False, **details)
        self.everyday = everyday
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that -1,220 is a value too
        self.add_argument(
            "-h", action=_BriefHelp, nargs=0, default=SUPPRESS, help="show the everyday options"
        )
        self.add_argument("--help", action="help", help="show every option")
        self.add_argument("--version", action="version", version=f"wordclock {__version__}")

    def add_switch(self, name: str, help: str, default: bool | None = False) -> None:
        self.add_argument(f"--{name}", default=default, help=help, **_flag_keywords(bool))

    def add_file(self, name: str, help: str, **details: Any) -> None:
        self.add_argument(name, type=Path, metavar="FILE", help=help, **details)

    def add_output_dir(self, help: str = "where to write (default: here)", default: str = ".") -> None:
        self.add_argument("-o", "--output_dir", type=Path, default=Path(default), metavar="DIR", help=help)

    def add_outputs(self, default: str | None) -> None:
        """Add `output_dir`, and `output_format` as a list or None. `default` words the latter's help."""
        self.add_output_dir()
        self.add_argument(
            "-f",
            "--output_format",
            action="append",
            type=str.lower,
            required=default is None,
            metavar="FORMAT",
            help="txt, vtt, srt, tsv, json, all (those five), ass, ttml, lrc, textgrid, ctm, rttm, html, "
            "md or docx; can be repeated" + (f" (default: {default})" if default else ""),
        )

    def add_encoding(self, of: str) -> None:
        self.add_argument("--encoding", metavar="NAME", help=f"of {of}, such as cp1252 (default: UTF-8)")

    def add_ray(self) -> None:
        self.add_argument(
            "--ray", metavar="ADDRESS", help="spread the files over a Ray cluster: local, auto or HOST:PORT"
        )

    def add_options(
        self, group: type[OptionGroup], only: Collection[str] | None = None, without: Collection[str] = ()
    ) -> None:
        """Add a flag for every option of the group, or for those named."""
        section = self.add_argument_group((group.__doc__ or "").rstrip("."))
        for entry in fields(group):
            if (only is None or entry.name in only) and entry.name not in without:
                is_off = entry.default is None or entry.default is False
                help = entry.metadata["help"] + ("" if is_off else f" (default: {entry.default})")
                keywords = {"help": help.replace("%", "%%"), **_flag_keywords(entry.type)}
                section.add_argument(f"--{entry.name}", default=entry.default, **keywords)

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        words = list(argv)
        end = words.index("--") if "--" in words else len(words)
        spelled = [
            self._spelled(word, words[index + 1 : index + 2]) for index, word in enumerate(words[:end])
        ]
        self._hint_at_unknown(spelled)
        if end < len(words):  # argparse's intermixed mode forgets a "--" before Python 3.12.8
            return self.parse_args(spelled + words[end:])
        return self.parse_intermixed_args(spelled)

    def _spelled(self, word: str, following: list[str]) -> str:
        """Spell a flag with underscores, and add `=True` to a bare switch so that it eats no file name."""
        name, equals, value = word.partition("=")
        name = "--" + name[2:].replace("-", "_")
        if not word.startswith("--") or not (action := self._option_string_actions.get(name)):
            return word
        if action.type is boolean and not equals and not (following and following[0].lower() in BOOLEANS):
            return f"{name}=True"
        return name + equals + value

    def _hint_at_unknown(self, words: list[str]) -> None:
        """Refuse other programs' flags and slips with a hint. argparse would read -osrt as -o srt."""
        flags = [word.partition("=")[0] for word in words if re.match(r"--?[a-zA-Z][\w-]*(=|$)", word)]
        unknown = [flag for flag in flags if flag not in self._option_string_actions]
        if hints := [f"{flag}: {hint}" for flag in dict.fromkeys(unknown) if (hint := self._hint(flag))]:
            self.error(f"unknown option {'; '.join(hints)}")

    def _hint(self, flag: str) -> str | None:
        from wordclock.option_hints import peer_hint, spelling_hint

        known = [own[2:] for own in self._option_string_actions if own.startswith("--")]
        name = flag[2:].replace("-", "_") if flag.startswith("--") else flag
        if sum(own.startswith(flag[2:]) for own in known) == 1 and flag.startswith("--"):
            return None  # an abbreviation, which argparse takes
        slip = spelling_hint(name, known, as_flag=True) if flag.startswith("--") else None
        return peer_hint(name, known, as_flag=True) or slip

    def format_help(self, brief: bool = False) -> str:
        by_name = {action.dest: action for action in self._actions}
        first = [action for action in self._actions if not action.option_strings]
        first += [by_name[name] for name in self.everyday]
        sections = {"Everyday options": first}
        for group in () if brief else self._action_groups:
            title = "More options" if group is self._optionals else str(group.title)
            sections[title] = [action for action in group._group_actions if action not in first]

        formatter = self._get_formatter()
        formatter.add_usage(self.usage, self._actions, [])
        formatter.add_text(self.description)
        for title, actions in sections.items():
            formatter.start_section(title)
            formatter.add_arguments(actions)
            formatter.end_section()
        formatter.add_text(f"{self.prog} --help lists every option." if brief else SPELLING)
        return formatter.format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


class _BriefHelp(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: Any = None) -> None:
        print(parser.format_help(brief=True), end="")
        parser.exit()


class _Help(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)

    def _format_action_invocation(self, action: argparse.Action) -> str:
        """Show a switch without its optional value, and a flag with two names with its value once."""
        if not action.option_strings or action.nargs == 0:
            return super()._format_action_invocation(action)
        is_switch = action.type is boolean and action.default is False
        value = "" if is_switch else self._format_args(action, action.dest.upper())
        return f"{', '.join(action.option_strings)} {value}".strip()

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if "\n" in text else super()._fill_text(text, width, indent)


def _flag_keywords(annotation: Any) -> dict[str, Any]:
    """Return the keywords of `add_argument` for a type. Of a union, a flag takes the first member."""
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    kind = kinds[0]
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    if kind == tuple[str, ...]:
        return {"action": "append", "metavar": "TEXT"}
    if get_origin(kind) is tuple:
        return {"type": get_args(kind)[0], "nargs": len(get_args(kind)), "action": _Tuple, "metavar": "X"}
    convert = boolean if kind is bool else kind
    metavar = {bool: "True|False", int: "N", float: "X", str: "TEXT"}[kind]
    return {"type": _or_none(convert) if NoneType in kinds else convert, "metavar": metavar}


def boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise argparse.ArgumentTypeError(f"must be True or False, not {text!r}")
    return BOOLEANS[text.lower()]


def _or_none(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def converted(text: str) -> Any:
        return None if text == "None" else convert(text)

    converted.__name__ = convert.__name__  # argparse names the type in its error
    return converted


class _Tuple(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: Any = None) -> None:
        setattr(namespace, self.dest, tuple(values))
