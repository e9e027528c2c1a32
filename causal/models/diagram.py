"""A small system's causal graph as inline SVG, shaded by responsibility."""

from collections import Counter
from collections.abc import Mapping
from html import escape

from causal.system import System

MOST_VARIABLES = 40
HEIGHT, ROW, GAP, LETTER = 26, 46, 44, 7.5
ARROW = (
    '<marker id="actual-causation-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" '
    'markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="gray"/></marker>'
)


def diagram(system: System, responsibility: Mapping[str, float]) -> str:
    """Each variable stands to the right of its parents. Empty for a graph too large to read."""
    variables = system.variables
    if len(variables) > MOST_VARIABLES:
        return ""
    labels = [f"{each.name} = {each.values[each.actual]}" for each in variables]
    width = LETTER * max(map(len, labels)) + 16
    places: list[tuple[int, int]] = []
    filled: Counter[int] = Counter()
    for variable in variables:
        depth = max((places[parent][0] + 1 for parent in variable.parents), default=0)
        places.append((depth, filled[depth]))
        filled[depth] += 1
    corners = [(2 + depth * (width + GAP), ROW / 2 + row * ROW) for depth, row in places]

    edges, boxes = [], []
    for variable, label, (x, y) in zip(variables, labels, corners, strict=True):
        for left, top in (corners[parent] for parent in variable.parents):
            # An edge that skips a column arches over the boxes in its way.
            arch = 1.6 * HEIGHT if x - left > 1.5 * (width + GAP) and top == y else 0
            edges.append(
                f'<path d="M{left + width} {top + HEIGHT / 2}Q{(left + width + x) / 2} '
                f'{(top + y + HEIGHT) / 2 - arch} {x} {y + HEIGHT / 2}" fill="none" stroke="gray" '
                'marker-end="url(#actual-causation-arrow)"/>'
            )
        share = responsibility.get(variable.name, 0)
        border = 1 if variable.can_cause else 2.5
        boxes.append(
            f'<g><title>responsibility {share:.2f}</title><rect x="{x}" y="{y}" width="{width}" '
            f'height="{HEIGHT}" rx="5" fill="hsl(30 95% {100 - 42 * share:.0f}%)" stroke="gray" '
            f'stroke-width="{border}"/><text x="{x + width / 2}" y="{y + 17}" fill="black" '
            f'text-anchor="middle">{escape(label)}</text></g>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{len(filled) * (width + GAP)}" '
        f'height="{(max(filled.values()) + 0.5) * ROW}" font-family="monospace" font-size="12" '
        f'role="img" aria-label="The causal graph">{ARROW}{"".join(edges + boxes)}</svg>'
        "<p>Darker is more responsible. The outcome names the variables with a heavy border.</p>"
    )
