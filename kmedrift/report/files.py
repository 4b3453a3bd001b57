"""Writing pages to files, and never over anything else."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from pathlib import Path

from kmedrift.errors import ConfigurationError

_OPENING = 16_384  # bytes, which hold a page's title
_TITLE_END = " · kmedrift</title>".encode()


def is_page(path: str | os.PathLike[str]) -> bool:
    """Whether this is a page that kmedrift wrote."""
    opening = _opening(path)
    return opening.startswith(b"<!DOCTYPE html>") and _TITLE_END in opening


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """A slip of the hand must not turn a table, a store or a monitor's file into a report."""
    opening = _opening(path).removeprefix(BOM_UTF8).strip().lower()
    if opening and not opening.startswith((b"<!doctype html", b"<html")):
        raise ConfigurationError(f"{os.fspath(path)} exists and is not an HTML page: name another file for the report")


def save(page: str, path: str | os.PathLike[str]) -> None:
    check_replaceable(path)
    try:
        Path(path).expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise ConfigurationError(f"cannot write the report to {os.fspath(path)}: {error.strerror}") from None


def _opening(path: str | os.PathLike[str]) -> bytes:
    name = os.path.expanduser(path)
    if not (os.path.isfile(name) and os.access(name, os.R_OK)):
        return b""
    with open(name, "rb") as file:
        return file.read(_OPENING)
