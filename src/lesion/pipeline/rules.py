"""The files that each rule reads and makes, as `workflow/rules/*.smk` declare them.

That text is the only declaration of the DAG. It is read here without Snakemake, so that commands
and `lesion.examine` see the graph that an auditor sees.
"""

import ast
import re
from dataclasses import dataclass
from functools import cache

from lesion.bundled import RULES

_RULE = re.compile(r"^rule (\w+):\n((?: .*\n)+)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^ {4}(input|output|params):\n((?: {8}.*\n)+)", re.MULTILINE)
Patterns = dict[str, str]
"""Paths with wildcards, by the name under which the rule's step gets them."""


@dataclass(frozen=True)
class Rule:
    inputs: Patterns
    outputs: Patterns
    """With the folders that it fills."""
    receipt: str


@cache
def rules() -> dict[str, Rule]:
    found = {}
    for path in sorted(RULES.glob("*.smk")):
        for name, body in _RULE.findall(path.read_text(encoding="utf-8")):
            named = {directive: _patterns(text) for directive, text in _DIRECTIVE.findall(body)}
            outputs = named["output"] | named["params"]
            receipt = outputs.pop("receipt")
            found[name] = Rule(named["input"], outputs, receipt)
    return found


def _patterns(arguments: str) -> Patterns:
    call = ast.parse(f"directive({arguments})", mode="eval").body
    assert isinstance(call, ast.Call)
    return {
        str(keyword.arg): text
        for keyword in call.keywords
        for node in ast.walk(keyword.value)
        if isinstance(text := getattr(node, "value", None), str)
        if text.startswith(("results/", "reports/"))
    }
