"""Tells which runs have the same machine, whatever numbers their states were given."""

from collections.abc import Mapping
from operator import eq

import networkx as nx

from lesion.results.witnesses import Machine

_RARE = 0.05  # a move that is made less often than this for each episode is left out


def same_machines(machines: Mapping[int, Machine]) -> list[list[int]]:
    """Groups the runs whose machines have the same moves between their states, and the same usual
    action in each."""
    graphs = {run: _graph(machine) for run, machine in machines.items()}
    groups = nx.equivalence_classes(
        graphs, lambda a, b: nx.is_isomorphic(graphs[a], graphs[b], node_match=eq)
    )
    return sorted(map(sorted, groups))


def _graph(machine: Machine) -> nx.DiGraph:
    episodes = sum(move.count for move in machine.moves if move.start == 0)
    graph = nx.DiGraph()
    graph.add_node(0, start=True)
    for number, state in enumerate(machine.states, 1):
        graph.add_node(number, action=state.usual_action)
    graph.add_edges_from((m.start, m.end) for m in machine.moves if m.count >= _RARE * episodes)
    return graph
