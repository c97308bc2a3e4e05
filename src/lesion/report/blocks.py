"""The pieces of a report. They go to the template as JSON, so text in them stays text."""

from graphlib import TopologicalSorter
from typing import Any

Block = dict[str, Any]


def heading(text: str, level: int = 1, new_page: bool = False) -> Block:
    """`level` 1 opens a chapter."""
    return {"kind": "heading", "text": text, "level": level, "new_page": new_page}


def paragraph(text: str, lead: str = "") -> Block:
    """`lead` comes first, in bold."""
    return {"kind": "paragraph", "text": text, "lead": lead}


def scorecard(cards: list[dict[str, Any]]) -> Block:
    """For the first page: the fields of each `Card`."""
    return {"kind": "scorecard", "cards": cards}


def footnote(text: str) -> Block:
    """Small print."""
    return {"kind": "footnote", "text": text}


def notice(text: str) -> Block:
    """A warning about the whole report."""
    return {"kind": "notice", "text": text}


def bullets(items: list[str], small: bool = True) -> Block:
    """An unnumbered list."""
    return {"kind": "bullets", "items": items, "small": small}


def picture(path: str, caption: str, finding: str = "") -> Block:
    """A numbered figure under its `finding`. `path` starts at the preset's folder of reports."""
    return {"kind": "picture", "path": path, "caption": caption, "finding": finding}


def table(
    name: str, caption: str, header: list[str], rows: list[list[str]], wide: tuple[int, ...] = ()
) -> Block:
    """`name` is that of its CSV and LaTeX files; the `wide` columns share the spare width."""
    cells = {"header": header, "rows": rows, "wide": list(wide)}
    return {"kind": "table", "name": name, "caption": caption, **cells}


def graph(edges: dict[str, list[str]], caption: str) -> Block:
    """`edges` gives each node those that it comes from; its column is one past theirs."""
    depth: dict[str, int] = {}
    for node in TopologicalSorter(edges).static_order():
        depth[node] = 1 + max((depth[one] for one in edges[node]), default=-1)
    rows = {node: list(depth.values())[:i].count(depth[node]) for i, node in enumerate(depth)}
    nodes = {node: [depth[node], rows[node]] for node in edges}
    links = [[one, node] for node, earlier in edges.items() for one in earlier]
    return {"kind": "graph", "nodes": nodes, "links": links, "caption": caption}
