"""Keeps the engine's own methods out of the API reference. mkdocs.yml loads it as an extension of griffe.

They have plain names, because several modules call them. A comment in the class marks where they begin.
"""

from collections.abc import Iterator

import griffe

MARK = "none of these is in the manual"


class HideEngineMembers(griffe.Extension):
    """Drops the members that stand below the mark, and those of subclasses that override them."""

    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        classes = list(_classes(pkg))
        marked = {cls.path: _below_mark(cls) for cls in classes}
        for cls in classes:
            hidden = set().union(*(marked.get(base.path, ()) for base in [cls, *cls.mro()]))
            for name in hidden.intersection(cls.members):
                cls.del_member(name)


def _classes(module: griffe.Module) -> Iterator[griffe.Class]:
    """The classes that a package defines, at any depth."""
    for member in module.members.values():
        if isinstance(member, griffe.Module):
            yield from _classes(member)
        elif isinstance(member, griffe.Class):
            yield member


def _below_mark(cls: griffe.Class) -> set[str]:
    for number, line in enumerate(cls.lines, start=cls.lineno or 0):
        if line.lstrip().startswith("#") and MARK in line.lower():
            return {name for name, member in cls.members.items() if member.lineno > number}
    return set()
