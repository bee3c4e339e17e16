"""Writes a config, or one of its values, as YAML."""

import datetime
import os
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ._library import ERROR_CONFIG, Error

DEEPEST = 64


def escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    # Python keeps a byte of a name that is not UTF-8 as a surrogate.
    return f"${{0x{code - 0xDC00:X}}}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def quoted(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.-]*", text, re.ASCII) and text.lower() != "null":
        return text
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]", escape, text) + '"'


def entries(mapping: Mapping[object, object]) -> list[tuple[str, object]]:
    """A key whose value is None counts as left out."""
    return [(quoted(str(key)), value) for key, value in mapping.items() if value is not None]


def flow(value: object, depth: int = 0) -> str:
    """On one line."""
    if depth > DEEPEST:
        raise Error(f"the config is nested more than {DEEPEST} deep", ERROR_CONFIG)
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, np.ndarray | np.generic):
        value = list(np.asarray(value)) if value.ndim else value.item()
    match value:
        case None:
            return "null"
        case bool() | int():
            return str(value).lower()
        case float():
            return repr(value).replace("inf", ".inf").replace("nan", ".nan")
        case str():
            return quoted(value)
        case os.PathLike():
            return quoted(os.fsdecode(value).replace("$", "$$"))
        case datetime.date():
            return quoted(value.isoformat())
        case Mapping():
            return "{" + ", ".join(f"{key}: {flow(each, depth + 1)}" for key, each in entries(value)) + "}"
        case Sequence() if not isinstance(value, bytes):
            return "[" + ", ".join(flow(each, depth + 1) for each in value) + "]"
    raise Error(f"a config cannot hold a {type(value).__name__}: {value!r:.100}", ERROR_CONFIG)


def document(config: Mapping[object, object]) -> str:
    """With a line for each input and stage."""
    lines = []
    for key, value in entries(config):
        if isinstance(value, Mapping) and entries(value):
            lines += [f"{key}:", *(f"  {name}: {flow(each)}" for name, each in entries(value))]
        else:
            lines.append(f"{key}: {flow(value)}")
    return "\n".join(lines or ["{}"]) + "\n"
