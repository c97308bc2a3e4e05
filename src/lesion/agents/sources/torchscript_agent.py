"""A policy in a TorchScript file, whose state is in its buffers or among its arguments."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import torch

from lesion.agents.base import to_numpy
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.exported import UNDER_OPTIONS, ExportSource
from lesion.agents.sources.exported_agent import NO_STATE, Arrays, ExportedAgent, brief
from lesion.tasks.base import Task
from lesion.tasks.trees import named_leaves

_MOST_LAYERS = 4
_RECURRENT = r"aten::(gru|lstm|rnn_tanh|rnn_relu)(_cell)?\("
_RANDOM = r"aten::(rand\w*|normal_?|uniform_|multinomial|bernoulli_?|exponential_)\("
_ARITHMETIC = r"aten::(tanh|linear|addmm|matmul|_?conv\w*|mul|div|add|sub|clamp|clip)_?\("


class TorchScriptAgent(ExportedAgent):
    """Calls `forward`. State that it is handed is the last of what it returns, in order."""

    def __init__(self, file: AgentFile, task: Task, options: ExportSource) -> None:
        super().__init__(file, task, options)
        torch.set_num_threads(1)
        self._device, self._task = torch.get_default_device(), task
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._script = torch.jit.load(io.BytesIO(file.content), self._device).eval()
            given = self._script.forward.schema.arguments[1:]
        except Exception as error:
            raise self.error(f"is damaged, or has no forward method ({brief(error)})") from None
        graph = str(self._script.inlined_graph)
        self.draws = bool(re.search(_RANDOM, graph))
        self.ends_in_tanh = re.findall(_ARITHMETIC, graph)[-1:] == ["tanh"]
        was_reset = self._reset()
        wanted = (one for one in given if not one.has_default_value() or "Tensor" in str(one.type))
        self._arguments = {one.name: one.type for one in wanted}
        self._takes_dict = str(given[0].type).startswith("Dict") if given else False
        self._mask = next((name for name in self._arguments if "action_mask" in name), None)
        self.heeds_mask = self._mask is not None
        others = [name for name in self._arguments if name != self._mask]
        self._observed = {others[0]: ""} if self._takes_dict else self.match_inputs(others)
        self._handed = {
            name: _leaf_names(name, self._arguments[name])
            for name in others
            if name not in self._observed
        }
        supplied = [name for name in self._handed if re.search(NO_STATE, name, re.IGNORECASE)]
        if supplied and not isinstance(options.state, dict):
            raise self.error(
                f"takes {supplied[0]}, which only an adapter can supply. If it is state that the "
                f"file returns, give state: {{{supplied[0]}: [1, 64]}} {UNDER_OPTIONS}"
            )
        self._held: dict[str, tuple[Any, str]] = {}
        self._as_float, self._float_type = True, torch.float32
        self.initial = self._find_state()
        recurrent = re.search(_RECURRENT, graph)
        self.require_state(recurrent and f"a recurrent layer ({recurrent[1]})")
        if used := [name for name in self._held if self.initial[name].any() and not was_reset]:
            self.caveats += (
                f"every episode began from the values saved in {', '.join(used)}, which are not "
                "zero. If an episode left them there, save it afresh, or export its reset().",
            )
        for name, key in self._observed.items() if self._as_float else ():
            for one in self.parts if self._takes_dict else [key]:
                self.doubt_pixels(one or name, one)
        self.find_outputs()
        self.try_batches()

    def _reset(self) -> bool:
        """The file may hold the state of its last episode. False if it has no method for that."""
        methods = filter(None, (getattr(self._script, n, None) for n in ("reset_memory", "reset")))
        plain = [m for m in methods if all(a.has_default_value() for a in m.schema.arguments[1:])]
        for method in plain:
            method()
        return bool(plain)

    def _find_state(self) -> Arrays:
        stated, weights = self.options.state, dict(self._script.named_parameters())
        read, written = (_attributes(self._script, kind) for kind in ("GetAttr", "SetAttr"))
        tensors = [name for name in read if name not in weights and self._place(name)]
        tensors += [name for name, _ in self._script.named_buffers()]
        held = self._hold(stated if isinstance(stated, list) else [*tensors, *written])
        handed = self._handed_state(held)
        if not isinstance(stated, list):
            state, changed = held | handed, set(written)
            with suppress(Exception):  # `find_outputs` reports it
                for observation, mask in self.trial_inputs():
                    state = self.run(observation, state, mask)[1]
                    changed |= {n for n in held if state[n].tobytes() != held[n].tobytes()}
            self._set(held)
            held = self._hold([name for name in held if name in changed])
        return held | handed

    def _hold(self, names: list[str]) -> Arrays:
        """Makes those buffers or attributes the state, and returns their values."""
        self._held = {}
        for name in names:
            if not (place := self._place(name)):
                raise self.error(
                    f"has no tensor '{name}' to keep state in. Export it with all of its state "
                    "in buffers, or give the agent an adapter"
                )
            self._held[name] = place
        return self._get()

    def _place(self, name: str) -> tuple[Any, str] | None:
        """The module and the attribute that hold the tensor of that dotted name."""
        *inside, last = name.split(".")
        owner = reduce(lambda one, key: getattr(one, key, None), inside, self._script)
        return (owner, last) if torch.is_tensor(getattr(owner, last, None)) else None

    def _get(self) -> Arrays:
        return {name: to_numpy(getattr(*at)).copy() for name, at in self._held.items()}

    def _set(self, state: Arrays) -> None:
        for name, at in self._held.items():
            setattr(*at, getattr(*at).new_tensor(state[name]))

    def _handed_state(self, held: Arrays) -> Arrays:
        """The file has no shapes, so those that its weights suggest are tried."""
        names = [leaf for own in self._handed.values() for leaf in own]
        (observation, mask), failure = next(self.trial_inputs()), ""
        own_types = (one.dtype for one in self._script.parameters() if one.is_floating_point())
        types = dict.fromkeys([torch.float32, *own_types])
        for shapes, as_float, float_type in product(self._candidates(names), (True, False), types):
            # An embedding wants whole numbers, and other layers floats of their own precision.
            self._as_float, self._float_type = as_float, float_type
            zeros = {name: np.zeros(shapes[name], np.float32) for name in names}
            try:
                after = self.run(observation, held | zeros, mask)[1]
            except Exception as error:
                failure = failure or f" ({brief(error)})"
                continue
            if all(after[name].shape == zeros[name].shape for name in names):
                return zeros
        self._as_float, self._float_type = True, torch.float32
        if not names:
            return {}
        raise self.error(
            f"takes {', '.join(self._arguments)}, but no shape was found with which "
            f"{', '.join(names)} go in and come out last{failure}. Check the environment, or give "
            f"state: {{{names[0]}: [1, 64]}} {UNDER_OPTIONS}"
        )

    def _candidates(self, names: list[str]) -> Iterator[dict[str, Any]]:
        if isinstance(stated := self.options.state, dict):
            shapes = {name: stated.get(name, stated.get(name.split(".")[0])) for name in names}
            if not names or not all(isinstance(shape, list) for shape in shapes.values()):
                raise self.error(f"needs a shape under state for each of {names}, or its buffers")
            yield shapes
            return
        weights = self._script.state_dict().values()
        sizes = sorted({1, *(size for one in weights for size in one.shape)}, reverse=True)
        stacks = [(1,), *((count, 1) for count in range(1, _MOST_LAYERS + 1))]
        for size, outer in product(sizes, stacks) if names else [(1, ())]:
            yield dict.fromkeys(names, (*outer, size))

    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        given: dict[str, Any] = {}
        for name, key in self._observed.items():
            if self._takes_dict:
                parts = self._task.in_given_order(observation)
                given[name] = {one: self._input(values) for one, values in parts.items()}
            else:
                given[name] = self._input(self.part(key, observation))
        for name, own in self._handed.items():
            tensors = tuple(self._input(state[leaf]) for leaf in own)
            given[name] = tensors[0] if own == [name] else tensors
        if self._mask:
            given[self._mask] = torch.tensor(mask, device=self._device)
        self._set(state)
        with torch.no_grad():
            result = self._script(**given)
        tensors_out = ((n, x) for n, x in named_leaves(result).items() if torch.is_tensor(x))
        outputs = {name or "0": to_numpy(x).copy() for name, x in tensors_out}
        handed = [leaf for own in self._handed.values() for leaf in own]
        fed = _feeding(handed, state, outputs)
        return outputs, self._get() | {leaf: outputs.pop(name) for leaf, name in fed.items()}

    def _input(self, values: np.ndarray) -> torch.Tensor:
        as_float = self._as_float or values.dtype.kind == "f"
        return torch.tensor(
            values, dtype=self._float_type if as_float else None, device=self._device
        )


def _feeding(handed: list[str], state: Arrays, outputs: Arrays) -> dict[str, str]:
    """For each leaf of the state, the output that is its next value: the last of its shape."""
    found: dict[str, str] = {}
    for leaf in reversed(handed):
        free = (name for name in reversed(outputs) if name not in found.values())
        name = next((name for name in free if outputs[name].shape == state[leaf].shape), None)
        if name is None:
            raise ValueError(f"no output has the shape of {leaf}")
        found[leaf] = name
    return found


def _leaf_names(name: str, kind: Any) -> list[str]:
    kind = kind.getElementType() if kind.kind() == "OptionalType" else kind
    count = len(kind.elements()) if kind.kind() == "TupleType" else 0
    return [f"{name}.{place}" for place in range(count)] or [name]


def _attributes(script: Any, kind: str) -> list[str]:
    """The dotted names that `forward` reads (GetAttr) or assigns to (SetAttr)."""
    graph, names = script.inlined_graph, set()  # its nodes last only as long as it does
    for node in graph.findAllNodes(f"prim::{kind}"):
        path = [node.s("name")]
        while (node := node.inputsAt(0).node()).kind() == "prim::GetAttr":
            path.append(node.s("name"))
        names.add(".".join(reversed(path)))
    return sorted(names)
