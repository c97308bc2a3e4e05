"""A policy in a TorchScript file, whose state is in its buffers or among its arguments."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import torch

from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.exported import UNDER_OPTIONS, ExportSource
from lesion.agents.sources.exported_agent import NOT_STATE, Arrays, ExportedAgent, brief
from lesion.tasks.base import Task
from lesion.tasks.trees import named_leaves, to_numpy

_MOST_LAYERS = 4
"""The most recurrent layers that are tried when the state's shape is guessed."""
_RECURRENT = r"aten::(gru|lstm|rnn_tanh|rnn_relu)(_cell)?\("
_RANDOM = r"aten::(rand\w*|normal_?|uniform_|multinomial|bernoulli_?|exponential_)\("
_ARITHMETIC = r"aten::(tanh|linear|addmm|matmul|_?conv\w*|mul|div|add|sub|clamp|clip)_?\("


class TorchScriptAgent(ExportedAgent):
    """Plays a TorchScript file by calling its `forward`.

    Its state is *held* in buffers and attributes that `forward` changes, or is *passed* as further
    arguments. It returns the passed state last, in the same order.
    """

    def __init__(self, file: AgentFile, task: Task, options: ExportSource) -> None:
        super().__init__(file, task, options)
        torch.set_num_threads(1)
        self._device = torch.get_default_device()
        self._task = task
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._script = torch.jit.load(io.BytesIO(file.content), self._device).eval()
            arguments = self._script.forward.schema.arguments[1:]
        except Exception as error:
            raise self.error(f"is damaged, or has no forward method ({brief(error)})") from None
        graph = str(self._script.inlined_graph)
        self.draws = bool(re.search(_RANDOM, graph))
        self.ends_in_tanh = re.findall(_ARITHMETIC, graph)[-1:] == ["tanh"]
        was_reset = self._reset()
        self._assign_arguments(arguments)
        self.heeds_mask = self._mask is not None
        self._held: dict[str, tuple[Any, str]] = {}
        self._as_float, self._float_type = True, torch.float32
        self.initial = self._find_state()
        recurrent = re.search(_RECURRENT, graph)
        self.require_state(f"a recurrent layer ({recurrent[1]})" if recurrent else None)
        nonzero = [name for name in self._held if self.initial[name].any()]
        if nonzero and not was_reset:
            self.caveats += (
                f"every episode began from the values saved in {', '.join(nonzero)}, which are "
                "not zero. If an episode left them there, save it afresh, or export its reset().",
            )
        if self._as_float:
            for name, observed in self._observed.items():
                keys = list(self.parts) if self._takes_dict else [observed]
                for key in keys:
                    self.warn_of_pixels(key or name, key)
        self.find_outputs()
        self.try_batches()

    def _assign_arguments(self, arguments: list[Any]) -> None:
        """Decides which arguments of `forward` are the mask, the observation and passed state."""
        self._arguments = {
            argument.name: argument.type
            for argument in arguments
            if not argument.has_default_value() or "Tensor" in str(argument.type)
        }
        self._takes_dict = bool(arguments) and str(arguments[0].type).startswith("Dict")
        self._mask = next((name for name in self._arguments if "action_mask" in name), None)
        left = [name for name in self._arguments if name != self._mask]
        self._observed = {left[0]: ""} if self._takes_dict else self.match_inputs(left)
        left = [name for name in left if name not in self._observed]
        self._passed = {name: _leaf_names(name, self._arguments[name]) for name in left}
        """For each argument that is state, the names of the tensors in it."""
        self._passed_leaves = [leaf for names in self._passed.values() for leaf in names]
        for name in left:
            if re.search(NOT_STATE, name, re.IGNORECASE) and not isinstance(
                self.options.state, dict
            ):
                raise self.error(
                    f"takes {name}, which only an adapter can supply. If it is state that the "
                    f"file returns, give state: {{{name}: [1, 64]}} {UNDER_OPTIONS}"
                )

    def _reset(self) -> bool:
        """Calls the file's methods for a reset, since it may hold the state of its last episode.
        Returns whether it has one."""
        was_reset = False
        for name in ("reset_memory", "reset"):
            method = getattr(self._script, name, None)
            if method and all(a.has_default_value() for a in method.schema.arguments[1:]):
                method()
                was_reset = True
        return was_reset

    def _find_state(self) -> Arrays:
        """The initial state, held and passed. Unless the study lists the held tensors, they are
        those that `forward` assigns to, or that a few steps change."""
        if isinstance(self.options.state, list):
            held = self._hold(self.options.state)
            return held | self._find_passed_state(held)
        weights = dict(self._script.named_parameters())
        read = _attributes(self._script, "GetAttr")
        written = _attributes(self._script, "SetAttr")
        tensors = [name for name in read if name not in weights and self._locate_tensor(name)]
        buffers = [name for name, _ in self._script.named_buffers()]
        held = self._hold([*tensors, *buffers, *written])
        passed = self._find_passed_state(held)
        state = held | passed
        changed = set(written)
        with suppress(Exception):  # `find_outputs` reports it
            for observation, mask in self.trial_inputs():
                state = self.run(observation, state, mask)[1]
                changed |= {name for name in held if state[name].tobytes() != held[name].tobytes()}
        self._write_held(held)
        return self._hold([name for name in held if name in changed]) | passed

    def _hold(self, names: list[str]) -> Arrays:
        """Makes those buffers or attributes the held state, and returns their values."""
        self._held = {}
        for name in names:
            place = self._locate_tensor(name)
            if place is None:
                raise self.error(
                    f"has no tensor '{name}' to keep state in. Export it with all of its state "
                    "in buffers, or give the agent an adapter"
                )
            self._held[name] = place
        return self._read_held()

    def _locate_tensor(self, name: str) -> tuple[Any, str] | None:
        """The module and the attribute that hold the tensor of that dotted name, if there is
        one."""
        *path, attribute = name.split(".")
        module = self._script
        for key in path:
            module = getattr(module, key, None)
        return (module, attribute) if torch.is_tensor(getattr(module, attribute, None)) else None

    def _read_held(self) -> Arrays:
        return {name: to_numpy(getattr(*place)).copy() for name, place in self._held.items()}

    def _write_held(self, state: Arrays) -> None:
        for name, (module, attribute) in self._held.items():
            setattr(module, attribute, getattr(module, attribute).new_tensor(state[name]))

    def _find_passed_state(self, held: Arrays) -> Arrays:
        """Zeros for the passed state. The file has no shapes or types for its arguments, so this
        tries those that its weights suggest, and keeps the first with which it runs."""
        names = self._passed_leaves
        observation, mask = next(self.trial_inputs())
        weights = [weight for weight in self._script.parameters() if weight.is_floating_point()]
        types = dict.fromkeys([torch.float32, *(weight.dtype for weight in weights)])
        failure = ""
        for shapes, as_float, float_type in product(
            self._candidate_shapes(names), (True, False), types
        ):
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

    def _candidate_shapes(self, names: list[str]) -> Iterator[dict[str, Any]]:
        """Yields shapes to try for these leaves: the stated ones, or else the widest first."""
        stated = self.options.state
        if isinstance(stated, dict):
            shapes = {name: stated.get(name, stated.get(name.split(".")[0])) for name in names}
            if not names or not all(isinstance(shape, list) for shape in shapes.values()):
                raise self.error(f"needs a shape under state for each of {names}, or its buffers")
            yield shapes
            return
        if not names:
            yield {}
            return
        weights = self._script.state_dict().values()
        sizes = sorted({1, *(size for weight in weights for size in weight.shape)}, reverse=True)
        leading_axes = [(1,), *((layers, 1) for layers in range(1, _MOST_LAYERS + 1))]
        for size, leading in product(sizes, leading_axes):
            yield dict.fromkeys(names, (*leading, size))

    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        """Calls `forward` once, and returns the outputs that are no state, and the next state."""
        arguments: dict[str, Any] = {}
        for name, key in self._observed.items():
            if self._takes_dict:
                parts = self._task.in_given_order(observation)
                arguments[name] = {part: self._as_tensor(values) for part, values in parts.items()}
            else:
                arguments[name] = self._as_tensor(self.part(key, observation))
        for name, leaf_names in self._passed.items():
            tensors = tuple(self._as_tensor(state[leaf]) for leaf in leaf_names)
            arguments[name] = tensors[0] if leaf_names == [name] else tensors
        if self._mask:
            arguments[self._mask] = torch.tensor(mask, device=self._device)
        self._write_held(state)
        with torch.no_grad():
            result = self._script(**arguments)
        outputs = {
            name or "0": to_numpy(leaf).copy()
            for name, leaf in named_leaves(result).items()
            if torch.is_tensor(leaf)
        }
        passed = _pop_state(self._passed_leaves, state, outputs)
        return outputs, self._read_held() | passed

    def _as_tensor(self, values: np.ndarray) -> torch.Tensor:
        as_float = self._as_float or values.dtype.kind == "f"
        return torch.tensor(
            values, dtype=self._float_type if as_float else None, device=self._device
        )


def _pop_state(names: list[str], state: Arrays, outputs: Arrays) -> Arrays:
    """Takes the next value of each of these leaves out of `outputs`: the last of its shape."""
    found = {}
    for leaf in reversed(names):
        fitting = [name for name in outputs if outputs[name].shape == state[leaf].shape]
        if not fitting:
            raise ValueError(f"no output has the shape of {leaf}")
        found[leaf] = outputs.pop(fitting[-1])
    return found


def _leaf_names(name: str, kind: Any) -> list[str]:
    """A name for each tensor in an argument of that TorchScript type: `h`, or `h.0` and `h.1`."""
    if kind.kind() == "OptionalType":
        kind = kind.getElementType()
    count = len(kind.elements()) if kind.kind() == "TupleType" else 0
    return [f"{name}.{place}" for place in range(count)] or [name]


def _attributes(script: Any, kind: str) -> list[str]:
    """The dotted names that `forward` reads (GetAttr) or assigns to (SetAttr)."""
    graph, names = script.inlined_graph, set()  # its nodes last only as long as it does
    for node in graph.findAllNodes(f"prim::{kind}"):
        path = [node.s("name")]
        owner = node.inputsAt(0).node()
        while owner.kind() == "prim::GetAttr":
            path.append(owner.s("name"))
            owner = owner.inputsAt(0).node()
        names.add(".".join(reversed(path)))
    return sorted(names)
