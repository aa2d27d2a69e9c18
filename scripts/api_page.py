"""Writes docs/api.md from the signatures and docstrings of the names in `lrejax/__init__.pyi`."""

import textwrap
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
STUB = ROOT / "lrejax" / "__init__.pyi"
WIDTH = 110

# Each section, with the packages whose names it holds.
SECTIONS = {
    "Engines": ("engine", "components"),
    "Simulation": ("simulation", "prediction"),
    "Combustion": ("thermo",),
    "Logs and data sets": ("telemetry",),
    "Review and campaigns": ("review", "campaign"),
    "Calibration and diagnosis": ("inference", "calibration", "diagnosis"),
    "Detectors and classifiers": ("detection", "classification", "evaluation"),
    "Root causes": ("rootcause",),
    "Devices and caches": ("batching", "runtime"),
    "Errors": ("errors",),
}
SECTION_OF = {package: title for title, packages in SECTIONS.items() for package in packages}
INTRODUCTION = """\
<!-- Made by `python scripts/api_page.py`. Edit the docstrings, and not this page. -->
# Python API

Every name here is `lrejax.NAME`. The [researcher's guide](researchers.md) shows them at work.
"""
_STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def call(name, function):
    """The signature without its annotations."""
    words = []
    for parameter in function.parameters:
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(w[0] == "*" for w in words):
            words.append("*")
        if parameter.kind in _STARS:
            words.append(_STARS[parameter.kind] + parameter.name)
        elif parameter.name not in ("self", "cls"):
            words.append(parameter.name + (f"={parameter.default}" if parameter.default else ""))
    return f"{name}({', '.join(words)})"


def code(signature):
    return f"```text\n{textwrap.fill(signature, WIDTH, subsequent_indent='    ')}\n```"


def members(kind):
    """The public members of a class, with those that it inherits from lrejax's own."""
    found = {**{name: alias.final_target for name, alias in kind.inherited_members.items()}, **kind.members}
    return [member for name, member in found.items() if not name.startswith("_") and not member.is_alias]


def describe_class(kind, described):
    """`described` holds the inherited members that an earlier class has explained."""
    if (constructor := kind.members.get("__init__")) and constructor.lineno:
        yield code(call(kind.name, constructor))
    yield kind.docstring.value
    bare, rows = [], []
    for member in members(kind):
        name = f"`{call(member.name, member) if member.is_function else member.name}`"
        if member.docstring and member.path not in described:
            described.add(member.path)
            rows.append(f"- {name}: {' '.join(member.docstring.value.split())}")
        elif member.name != "model_config":
            bare.append(name)
    if bare:
        yield textwrap.fill(f"Members: {', '.join(bare)}.", WIDTH)
    if rows:
        yield "\n".join(rows)


def describe(definition, described):
    if not definition.docstring:
        raise SystemExit(f"{definition.path} is public, so it needs a docstring.")
    yield f"### `{definition.name}`"
    if definition.is_class:
        yield from describe_class(definition, described)
    else:
        yield from (code(call(definition.name, definition)), definition.docstring.value)


def public_definitions():
    """Functions first, then classes, each in the order of their names."""
    package = griffe.load("lrejax", search_paths=[ROOT], allow_inspection=False)
    stub = griffe.visit("stub", STUB, STUB.read_text(encoding="utf-8"))
    found = (package[path.removeprefix("lrejax.")] for path in stub.imports.values())
    definitions = [each.final_target if each.is_alias else each for each in found]
    return sorted(definitions, key=lambda each: (each.is_class, each.name))


def page():
    sections, described = {title: [] for title in SECTIONS}, set()
    for definition in public_definitions():
        sections[SECTION_OF[definition.path.split(".")[1]]] += describe(definition, described)
    blocks = [block for title, entries in sections.items() for block in (f"## {title}", *entries)]
    return "\n\n".join([INTRODUCTION.rstrip(), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
