"""An engine's flow schematic, drawn from its definition."""

import html
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lrejax.components import Ambient, Branch, Chamber, Leak, Nozzle, Redline
from lrejax.components.declarations import Port
from lrejax.components.turbomachinery.shaft import Drive
from lrejax.engine.design import Design
from lrejax.engine.engine import Engine
from lrejax.engine.parts import Part
from lrejax.errors import unknown_name
from lrejax.report.layout import Box, Wire, lay_out
from lrejax.report.symbols import ARROW, Symbol, symbol_of
from lrejax.thermo.fluids import CombustionGas
from lrejax.units import convert


class _Style(NamedTuple):
    colour: str
    width: float
    weight: float
    dashes: str = "none"


_STYLES = {
    "signal": _Style("#5d6b7a", 1.2, 0.3, "1.5 3"),
    "leak": _Style("#a9b2bc", 1.2, 0.3, "4 3"),
    "heat": _Style("#d0342c", 1.5, 0.5, "7 3 2 3"),
    "shaft": _Style("#8b96a3", 4.5, 0.6),
    "pressurant": _Style("#8e44ad", 2.2, 2.0),
    "hot gas": _Style("#e07b00", 2.2, 2.0),
    "fuel": _Style("#1b8a5a", 2.2, 2.0),
    "oxidiser": _Style("#1f5fae", 2.2, 2.0),
}
_INK, _FAINT, _MARK = "#1c2530", "#6b7785", "#ffe066"
_ENTRIES, _EXITS = ("inlet", "upstream"), ("outlet", "downstream")
_MARGIN, _LETTER, _LEAST_WIDTH = 20, 6.7, 520
_MOUTH = 10  # between the different fluids that enter one place
_SIDE = 9  # how far beside a symbol a shaft, heat path or signal turns


@dataclass
class _Item:
    """A component on the page. In one that is `rising` the flow runs up."""

    name: str
    part: Part
    style: str
    note: str
    symbol: Symbol
    box: Box
    rising: bool = False


def schematic(engine: Engine, marked: Iterable[str] = ()) -> str:
    """A self-contained SVG of the engine, with the tanks at the top and its design pressures and speeds.

    `marked` names components to highlight. A path such as "turbine.efficiency" marks its component. Of a
    vehicle it draws one engine, with the marks of them all.
    """
    design, title = engine.design, engine.name
    chosen = {_owner(path, design) for path in ([marked] if isinstance(marked, str) else marked)}
    if design.mounts:
        title = f"{design.engine.name}, the engine of {title}"
        design = design.engine
        chosen = {name.partition(".")[2] for name in chosen}
    items = {
        name: _item(name, design)
        for name, part in design.network.parts.items()
        if not issubclass(part.kind, Ambient | Redline)
    }
    wires = [*_pipes(items), *_couplings(items)]
    width, height = lay_out([item.box for item in items.values()], wires)
    used = {wire.bundle for wire in wires}
    legend = _legend([style for style in reversed(_STYLES) if style in used])
    page = max(width, _LEAST_WIDTH, 100 * len(used))
    lines = [*textwrap.wrap(design.definition.description, int(page / 6)), "Figures are at the design point."]
    top = 62 + 16 * len(lines)
    body = [
        _text(0, 12, title, 'font-size="16" font-weight="600"'),
        *(_text(0, 32 + 16 * row, line, f'fill="{_FAINT}"') for row, line in enumerate(lines)),
        f'<g transform="translate(0 {top - 26})">{legend}</g>',
        f'<g transform="translate({(page - width) // 2:g} {top})">',
        *(_highlight(item) for item in items.values() if item.name in chosen),
        *(_wires([wire for wire in wires if wire.bundle == style]) for style in _STYLES if style in used),
        *(_component(item, item.name in chosen) for item in items.values()),
        "</g>",
    ]
    across, down = round(page + 2 * _MARGIN), round(top + height + 2 * _MARGIN)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" role="img" '
        f'viewBox="0 0 {across} {down}" font-family="Helvetica, Arial, sans-serif" font-size="12">\n'
        f"<title>Schematic of {_escaped(title)}</title>\n"
        f'<rect width="{across}" height="{down}" fill="white"/>\n'
        f'<g transform="translate({_MARGIN} {_MARGIN})" fill="{_INK}" stroke-linejoin="round">\n'
        + "\n".join(body)
        + "\n</g>\n</svg>\n"
    )


def _owner(path: str, design: Design) -> str:
    owners = [name for name in design.network.parts if f"{path}.".startswith(f"{name}.")]
    if not owners:
        raise unknown_name("component", path.partition(".")[0], design.network.parts)
    return max(owners, key=len)


def _ends(part: Part) -> tuple[str | None, str | None]:
    """Where a component's flow comes from, and where it goes."""
    entry, exit_ = (
        next((part.ports[key] for key in keys if key in part.ports), None) for keys in (_ENTRIES, _EXITS)
    )
    return entry, exit_


def _style_of(part: Part, parts: dict[str, Part]) -> str:
    if part.is_a(Branch):
        return "leak" if part.is_a(Leak) else _style_of(parts[part.ports["inlet"]], parts)
    if (fluid := part.facts.get("fluid")) is not None:
        if isinstance(fluid, CombustionGas):
            return "hot gas"
        return "oxidiser" if part.facts["oxidizer_fraction"] else "fuel"
    if "outlet" in part.ports:
        return "hot gas"
    if "upstream" in part.ports or "gas" in part.facts:
        return "pressurant"
    return "shaft" if part.is_a(Drive) else "signal"


def _note(name: str, design: Design) -> str:
    part, point = design.network.parts[name], design.point
    if part.is_a(Drive):
        return f"{round(convert(point[f'{name}.speed'], 'rad/s', 'rpm'), -1):,.0f} rpm"
    if "measured" in part.ports:
        return f"holds {part.ports['measured']}"
    if (pressure := point.get(f"{name}.pressure")) is None:
        return ""
    hot = part.is_a(Chamber) or "cools" in part.ports
    return f"{pressure / 1e6:.3g} MPa" + (f", {point[f'{name}.temperature']:,.0f} K" if hot else "")


def _item(name: str, design: Design) -> _Item:
    part = design.network.parts[name]
    symbol, note = symbol_of(part.kind), _note(name, design)
    label = max(len(name) * _LETTER, len(note) * _LETTER * 0.85)
    box = Box(
        symbol.half_width, round(symbol.half_width + 6 + label), max(symbol.half_height, 10 * bool(note))
    )
    return _Item(name, part, _style_of(part, design.network.parts), note, symbol, box)


def _downstream_order(items: dict[str, _Item]) -> dict[str, int]:
    """Reverse post-order of a walk from the tanks, in which only flow that recirculates goes backward."""
    onward: dict[str | None, list[str]] = {name: [] for name in (None, *items)}
    for item in items.values():
        entry, exit_ = _ends(item.part)
        if exit_ in items and item.style != "leak":
            onward[entry].append(str(exit_))
    fed = {name for names in onward.values() for name in names}
    seen, finished = set(), []

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for following in onward[name]:
                visit(following)
            finished.append(name)

    for name in sorted(items, key=fed.__contains__):
        visit(name)
    return {name: place for place, name in enumerate(reversed(finished))}


def _pipes(items: dict[str, _Item]) -> Iterator[Wire]:
    order = _downstream_order(items)
    for item in sorted(items.values(), key=lambda item: item.style == "leak"):
        entry, exit_ = (items.get(name or "") for name in _ends(item.part))
        item.rising = bool(entry and exit_ and order[entry.name] > order[exit_.name])
        for source, target in ((entry, item), (item, exit_)):
            if source and target:
                top, bottom = (target, source) if item.rising else (source, target)
                if item.style not in (target.style, "leak"):
                    target.box.mouth = _MOUTH
                yield Wire(top.box, bottom.box, _STYLES[item.style].weight, item.style)


def _couplings(items: dict[str, _Item]) -> Iterator[Wire]:
    """Shafts, heat paths and signals, which meet a symbol from the side."""
    for item in items.values():
        for key, port in item.part.kind.declared(Port).items():
            other = items.get(item.part.ports.get(key, ""))
            if other is None or other is item or port.accepts is None or key in (*_ENTRIES, *_EXITS):
                continue
            style = {"shaft": "shaft", "cools": "heat"}.get(key, "signal")
            above = style == "heat" or (style == "shaft" and not getattr(item.part.kind, "drives", True))
            top, bottom = (item, other) if above else (other, item)
            wire = Wire(top.box, bottom.box, _STYLES[style].weight, style)
            for end in (item, other):
                if end.style != style:
                    wire.offsets[end.box] = -end.symbol.half_width - _SIDE
                    end.box.left = end.symbol.half_width + _SIDE
            yield wire


def _escaped(text: str) -> str:
    return html.escape("".join(filter(str.isprintable, text)))


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{_escaped(words)}</text>'


def _stroke(style: str) -> str:
    colour, width, _, dashes = _STYLES[style]
    return f'fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"'


def _legend(styles: list[str]) -> str:
    return "".join(
        f'<path d="M{100 * place} 0h24" {_stroke(style)}/>' + _text(100 * place + 30, 4, style)
        for place, style in enumerate(styles)
    )


def _wires(wires: list[Wire]) -> str:
    """The wires of one style, on a white ground that shows where they pass over others."""
    outline = ""
    for wire in wires:
        # From the bottom, so that the dashes of wires that merge keep in step.
        points = [(wire.bottom.x, wire.bottom.y), *wire.points[::-1], (wire.top.x, wire.top.y)]
        outline += "M" + "L".join(f"{x:g} {y:g}" for x, y in dict.fromkeys(points))
    style = wires[0].bundle
    ground = f'<path d="{outline}" fill="none" stroke="white" stroke-width="{_STYLES[style].width + 4}"/>'
    return f'{ground}\n<path class="{style.replace(" ", "-")}" d="{outline}" {_stroke(style)}/>'


def _highlight(item: _Item) -> str:
    box = item.box
    return (
        f'<rect x="{box.x - box.left - 5:g}" y="{box.y - box.half_height - 5:g}" rx="6" fill="{_MARK}" '
        f'width="{box.left + box.right + 10:g}" height="{2 * box.half_height + 10:g}"/>'
    )


def _component(item: _Item, marked: bool) -> str:
    part, symbol = item.part, item.symbol
    shape = symbol.shape
    if item.style != "leak" and (item.rising or (_ends(part)[1] == "ambient" and not part.is_a(Nozzle))):
        shape += f'<g transform="translate(0 {symbol.half_height:g})">{ARROW}</g>'
    side = -1 if item.box.mirrored else 1
    if item.rising or item.box.mirrored:
        shape = f'<g transform="scale({side} {-1 if item.rising else 1})">{shape}</g>'
    minor = not marked and (item.style == "leak" or part.kind.kind == "volume")
    look = 'font-weight="600"' if marked else f'fill="{_FAINT}"' * minor
    x = side * (symbol.half_width + 6)
    label = _text(x, -1 if item.note else 4, item.name, look)
    if item.note:
        label += _text(x, 10, item.note, f'font-size="10" fill="{_FAINT}"')
    return (
        f'<g class="component{" marked" * marked}" data-name="{_escaped(item.name)}" '
        f'transform="translate({item.box.x:g} {item.box.y:g})"><title>{_escaped(part.kind.kind)}</title>'
        f'<g color="{_STYLES[item.style].colour}" fill="white" stroke="currentColor" stroke-width="1.6">'
        f'{shape}</g><g text-anchor="{"start" if side > 0 else "end"}">{label}</g></g>'
    )
