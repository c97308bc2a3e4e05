"""A policy in an ONNX file, run by onnxruntime on the CPU."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.sources.base import AgentFile, require_extra
from lesion.agents.sources.exported import UNDER_OPTIONS, ExportSource
from lesion.agents.sources.exported_agent import NOT_STATE, Arrays, ExportedAgent, brief
from lesion.parts import import_module
from lesion.tasks.base import Task

Shape = tuple[int, ...]
_AFFIX = "(in|out|input|output|next|new|prev)"
_NAME_AFFIXES = rf"^{_AFFIX}_|_{_AFFIX}$|(?<=^[hc])_?[0n]$"
"""Matches what sets an input's name apart from its output's, as in h_in and h_out, or h0 and hn."""
# The names of flags: inputs of one value, which say whether the episode has just begun.
_TRUE_AT_START = r"dones?|episode_starts?|(is_)?first|resets?"
_FALSE_AT_START = r"masks?|not_dones?"
_RECURRENT = rb'"(?:\x03(GRU|RNN)|\x04(LSTM))'  # a node's op_type, as protobuf writes it
_RANDOM = rb'"[\x09-\x11](RandomNormal|RandomUniform|Multinomial|Bernoulli)'
_ARITHMETIC = rb'"[\x03-\x06](Tanh|Gemm|MatMul|Conv|Mul|Div|Add|Sub|Clip)'
_TYPES = {"float": "float32", "double": "float64"}
_BFLOAT16 = "tensor(bfloat16)"


class OnnxSource(ExportSource):
    """An ONNX model, whose weights may lie beside it."""

    suffixes = (".onnx",)

    def recognises(self, file: AgentFile) -> bool:
        return False  # the format has no signature, so only the suffix tells

    def reads(self, path: Path) -> list[Path]:
        weights = _weights_file(path)
        return [weights] if weights.is_file() else []

    def build(self, file: AgentFile, task: Task) -> "OnnxAgent":
        require_extra(file.path, "onnx", ["onnxruntime"])
        return OnnxAgent(file, task, self)


class OnnxAgent(ExportedAgent):
    """Plays an ONNX model. Its state is the inputs that an output feeds, starting from zeros."""

    def __init__(self, file: AgentFile, task: Task, options: ExportSource) -> None:
        super().__init__(file, task, options)
        self._runtime = import_module("onnxruntime")
        self._content = content = file.content
        self._weights = file.companions[0].content if file.companions else None
        self._session = self._open(seed=0)
        self.draws = bool(re.search(_RANDOM, content))
        self.ends_in_tanh = re.findall(_ARITHMETIC, content)[-1:] == [b"Tanh"]
        self._inputs = {port.name: port for port in self._session.get_inputs()}
        self._outputs = {port.name: port for port in self._session.get_outputs()}
        self._assign_inputs()
        self.heeds_mask = self._mask is not None
        self.initial = {name: self._zero_input(name) for name in self._feedback}
        self.initial |= {name: 1 - later for name, later in self._flags.items()}
        self._types = {name: self._zero_input(name).dtype for name in self._inputs}
        for name, key in self._observed.items():
            if self._types[name].kind == "f":
                self.warn_of_pixels(name, key)
        self.require_state(self._sign_of_memory())
        self.find_outputs()
        if options.state is None and self.names.logits in self._feedback.values():
            raise self.error(
                f"{self._listing()}: it wants its last action, but gives logits. Give the agent "
                "an adapter"
            )

    def _assign_inputs(self) -> None:
        """Decides what feeds each input: an output, the mask, the observation or a flag."""
        self._feedback = self._feedback_by_name()
        """For each input that is state, the output that feeds it at the next step."""
        left = [name for name in self._inputs if name not in self._feedback]
        self._mask = next((name for name in left if self._is_mask(name)), None)
        left = [name for name in left if name != self._mask]
        self._observed = self.match_inputs(left)
        left = [name for name in left if name not in self._observed]
        self._flags = {}
        """Each flag's value after the first step. Flags are state, so a reset begins anew."""
        for name in left:
            zeros = self._zero_input(name)
            if zeros.size == 1 and re.fullmatch(f"{_TRUE_AT_START}|{_FALSE_AT_START}", name):
                later = not re.fullmatch(_TRUE_AT_START, name)
                self._flags[name] = np.full(zeros.shape, later, np.int8)
        self._feedback |= self._feedback_by_shape(
            [name for name in left if name not in self._flags]
        )

    def begin(self, seed: int) -> None:
        if self.draws:
            self._session = self._open(seed)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Meanwhile, runs a model that draws random numbers in a spare session."""
        playing = self._session
        if self.draws:
            self._session = self._spare
        try:
            yield
        finally:
            self._session = playing

    @cached_property
    def _spare(self) -> Any:
        """A second session, whose random draws the episodes do not miss."""
        return self._open(seed=0)

    def _open(self, seed: int) -> Any:
        """Makes a session. A random operator takes its seed then, and never again."""
        runtime, content, weights = self._runtime, self._content, self._weights
        runtime.set_seed(seed % 2**31)
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        settings.log_severity_level = 4  # its errors are raised as well
        if weights is not None:
            names = {name.decode() for name in re.findall(rb"location\x12.(.+?\.data)", content)}
            buffers = [np.frombuffer(weights, np.uint8)] * len(names)
            settings.add_external_initializers_from_files_in_memory(
                list(names), buffers, [len(weights)] * len(names)
            )
        try:
            return runtime.InferenceSession(content, settings, ["CPUExecutionProvider"])
        except Exception as error:
            raise self.error(
                f"is damaged, or is no ONNX model ({brief(error)}). Weights that it keeps apart "
                f"should lie beside it, as {_weights_file(self.path).name}"
            ) from None

    def _sign_of_memory(self) -> str | None:
        """Names what suggests that the model remembers, if anything does."""
        for name, key in self._observed.items():
            shape = self._inputs[name].shape
            observed_shape = getattr(self.parts.get(key), "shape", None) or (1,)
            has_extra_axis = len(shape) > len(observed_shape) + 1
            if has_extra_axis and not all(isinstance(size, int) for size in shape[1:]):
                return f"an input {name} {shape} of any length"
        found = re.search(_RECURRENT, self._content)
        return f"a recurrent layer ({(found[1] or found[2]).decode()})" if found else None

    def _feedback_by_name(self) -> dict[str, str]:
        """Pairs inputs with outputs as the option `state` says, or else by names that are alike,
        such as h_in and h_out, or rnn_states and output_rnn_states."""
        stated = self.options.state
        if stated is not None:
            pairs = stated if isinstance(stated, dict) else dict.fromkeys(stated)
            for name, output in pairs.items():
                if name not in self._inputs or str(output) not in self._outputs:
                    raise self.error(f"{self._listing()}; state should be {{input: output}}")
            return {name: str(output) for name, output in pairs.items()}
        by_stem = {re.sub(_NAME_AFFIXES, "", name): name for name in self._outputs}
        found = {}
        for name in self._inputs:
            namesake = by_stem.get(re.sub(_NAME_AFFIXES, "", name))
            if namesake and self._same_shape(name, namesake):
                found[name] = namesake
        # Some input must be the observation, even where it is input_0 beside output_0.
        return found if len(found) < len(self._inputs) else {}

    def _feedback_by_shape(self, names: list[str]) -> dict[str, str]:
        """Pairs inputs that nothing else explains with the outputs of their shape, in order."""
        free = [name for name in list(self._outputs)[1:] if name not in self._feedback.values()]
        shapes = {name: _shape(self._inputs[name]) for name in names}
        found = {}
        for name in names:
            inputs = [other for other in names if shapes[other] == shapes[name]]
            outputs = [output for output in free if self._same_shape(name, output)]
            if len(outputs) != len(inputs) or re.search(NOT_STATE, name, re.IGNORECASE):
                raise self.error(
                    f"{self._listing()}, and nothing shows what feeds {name}. Give state: "
                    f"{{input: output}} or observation: {{input: key}} {UNDER_OPTIONS}, or give "
                    "the agent an adapter"
                )
            found[name] = outputs[inputs.index(name)]
        if len(set(shapes.values())) < len(names):
            pairs = ", ".join(f"{output} feeds {name}" for name, output in found.items())
            self.caveats += (
                f"by their order, {pairs}. To confirm that, give state {UNDER_OPTIONS}.",
            )
        return found

    def _same_shape(self, name: str, output: str) -> bool:
        """Whether the output has that input's shape, in those of its sizes that are not left
        open."""
        shape, declared = _shape(self._inputs[name]), self._outputs[output].shape
        sizes = zip(shape, declared, strict=False)
        return len(shape) == len(declared) and all(a == b for a, b in sizes if isinstance(b, int))

    def _is_mask(self, name: str) -> bool:
        """Whether that input takes the mask of legal actions, to judge by its name and size."""
        fits = bool(self.actions.counts) and self._zero_input(name).size == self.actions.size
        return fits and "mask" in name.lower() and name not in self.parts

    def _zero_input(self, name: str) -> np.ndarray:
        kind = self._inputs[name].type.removeprefix("tensor(").removesuffix(")")
        return np.zeros(_shape(self._inputs[name]), _TYPES.get(kind, kind))

    def _listing(self) -> str:
        """The model's inputs and outputs with their shapes, for an error."""
        inputs = ", ".join(f"{name} {port.shape}" for name, port in self._inputs.items())
        outputs = ", ".join(f"{name} {port.shape}" for name, port in self._outputs.items())
        return f"takes {inputs} and gives {outputs}"

    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        """Runs one step, and returns the outputs that are no state, and the next state, by name."""
        feed = {
            name: self._shaped_for_input(name, key, observation)
            for name, key in self._observed.items()
        }
        if self._mask:
            feed[self._mask] = mask.reshape(_shape(self._inputs[self._mask]))
        feed = {name: values.astype(self._types[name]) for name, values in (feed | state).items()}
        outputs = dict(zip(self._outputs, self._run_session(feed), strict=True))
        next_state = {}
        only_state = set()
        for name, output in self._feedback.items():
            next_state[name] = outputs[output].reshape(state[name].shape)
            # An action that is fed back is still the action.
            if "action" not in name.lower() and output != self.options.action:
                only_state.add(output)
        others = {name: values for name, values in outputs.items() if name not in only_state}
        return others, next_state | self._flags

    def _run_session(self, feed: Arrays) -> list[np.ndarray]:
        """The model's outputs for the inputs in `feed`, with bfloat16 converted to float32."""
        if all(port.type != _BFLOAT16 for port in self._outputs.values()):
            return self._session.run(None, feed)
        values = {name: self._runtime.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
        return [_as_array(result) for result in self._session.run_with_ort_values(None, values)]

    def _shaped_for_input(self, name: str, key: str, observation: Arrays) -> np.ndarray:
        """A part of the observation in the input's shape: one-hot, channels first, or flat."""
        values, space = self.part(key, observation), self.parts.get(key)
        shape = _shape(self._inputs[name])
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and prod(shape) > values.size:
            values = spaces.flatten(space, values[0])  # type: ignore[assignment]
        if values.ndim == 4 and values.shape != shape:
            channels_first = values.transpose(0, 3, 1, 2)
            if channels_first.shape == shape:
                return channels_first
        given = [size for size in values.shape if size > 1]
        wanted = [size for size in shape if size > 1]
        fits = values.size == prod(shape) and (given == wanted or len(wanted) == 1)
        return values.reshape(shape) if fits else values


def _weights_file(path: Path) -> Path:
    """Where torch's exporter puts the weights of the model at `path`."""
    return path.with_name(f"{path.name}.data")


def _as_array(value: Any) -> np.ndarray:
    """An OrtValue as an array. NumPy has no bfloat16, which is the upper half of a float32."""
    if value.data_type() != _BFLOAT16:
        return value.numpy()
    halves = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * prod(value.shape())), np.uint16)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())


def _shape(port: Any) -> Shape:
    """An input's shape, with 1 for each size that is left open: the batch's, or a sequence's."""
    return tuple(size if isinstance(size, int) else 1 for size in port.shape)
