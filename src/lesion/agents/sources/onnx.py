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
from lesion.agents.sources.exported_agent import NO_STATE, Arrays, ExportedAgent, brief
from lesion.parts import import_module
from lesion.tasks.base import Task

Shape = tuple[int, ...]
_AFFIX = "(in|out|input|output|next|new|prev)"
_DECORATION = rf"^{_AFFIX}_|_{_AFFIX}$|(?<=^[hc])_?[0n]$"
_BEGINS, _GOES_ON = r"dones?|episode_starts?|(is_)?first|resets?", r"masks?|not_dones?"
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
        self._inputs = {one.name: one for one in self._session.get_inputs()}
        self._outputs = {one.name: one for one in self._session.get_outputs()}
        self._feedback = self._by_name()
        others = [name for name in self._inputs if name not in self._feedback]
        self._mask = next((name for name in others if self._is_mask(name)), None)
        self.heeds_mask = self._mask is not None
        self._observed = self.match_inputs([name for name in others if name != self._mask])
        unknown = [name for name in others if name not in (self._mask, *self._observed)]
        self._flags = {
            name: np.full(self._blank(name).shape, not re.fullmatch(_BEGINS, name), np.int8)
            for name in unknown
            if re.fullmatch(f"{_BEGINS}|{_GOES_ON}", name) and self._blank(name).size == 1
        }
        """Each flag's value after the first step. They are state, so a reset begins anew."""
        self._feedback |= self._by_shape([name for name in unknown if name not in self._flags])
        self.initial = {name: self._blank(name) for name in self._feedback}
        self.initial |= {name: 1 - later for name, later in self._flags.items()}
        self._types = {name: self._blank(name).dtype for name in self._inputs}
        for name, key in self._observed.items():
            if self._types[name].kind == "f":
                self.doubt_pixels(name, key)
        self.require_state(self._sign_of_memory(content))
        self.find_outputs()
        if options.state is None and self._logits in self._feedback.values():
            raise self.error(
                f"{self._listing()}: it wants its last action, but gives logits. Give the agent "
                "an adapter"
            )

    def begin(self, seed: int) -> None:
        if self.draws:
            self._session = self._open(seed)

    @contextmanager
    def aside(self) -> Iterator[None]:
        playing = self._session
        if self.draws:
            self._session = self._spare
        try:
            yield
        finally:
            self._session = playing

    @cached_property
    def _spare(self) -> Any:
        return self._open(seed=0)

    def _open(self, seed: int) -> Any:
        """An operator takes its seed when its session is made, and never again."""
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

    def _sign_of_memory(self, content: bytes) -> str | None:
        for name, key in self._observed.items():
            shape, space = self._inputs[name].shape, self.parts.get(key)
            extra = len(shape) > len(getattr(space, "shape", None) or (1,)) + 1
            if extra and not all(isinstance(size, int) for size in shape[1:]):
                return f"an input {name} {shape} of any length"
        found = re.search(_RECURRENT, content)
        return found and f"a recurrent layer ({(found[1] or found[2]).decode()})"

    def _by_name(self) -> dict[str, str]:
        """Such as h_in and h_out, or rnn_states and output_rnn_states."""
        if (stated := self.options.state) is not None:
            pairs = stated.items() if isinstance(stated, dict) else [(one, None) for one in stated]
            if not all(one in self._inputs and str(out) in self._outputs for one, out in pairs):
                raise self.error(f"{self._listing()}; state should be {{input: output}}")
            return {one: str(out) for one, out in pairs}
        outputs = {re.sub(_DECORATION, "", name): name for name in self._outputs}
        found = {name: outputs.get(re.sub(_DECORATION, "", name)) for name in self._inputs}
        alike = {one: out for one, out in found.items() if out and self._alike(one, out)}
        return alike if len(alike) < len(found) else {}  # such as input_0 and output_0

    def _by_shape(self, names: list[str]) -> dict[str, str]:
        """Inputs that nothing else explains take the last outputs of their shape, in order."""
        free = [out for out in list(self._outputs)[1:] if out not in self._feedback.values()]
        found = {}
        for name in names:
            alike = [
                one for one in names if _shape(self._inputs[one]) == _shape(self._inputs[name])
            ]
            outputs = [out for out in free if self._alike(name, out)]
            if len(outputs) != len(alike) or re.search(NO_STATE, name, re.IGNORECASE):
                raise self.error(
                    f"{self._listing()}, and nothing shows what feeds {name}. Give state: "
                    f"{{input: output}} or observation: {{input: key}} {UNDER_OPTIONS}, or give "
                    "the agent an adapter"
                )
            found[name] = outputs[alike.index(name)]
        if len(found) > len({_shape(self._inputs[name]) for name in found}):
            pairs = ", ".join(f"{out} feeds {name}" for name, out in found.items())
            self.caveats += (
                f"by their order, {pairs}. To confirm that, give state {UNDER_OPTIONS}.",
            )
        return found

    def _alike(self, name: str, output: str) -> bool:
        """An output's sizes may be left open."""
        shape, declared = _shape(self._inputs[name]), self._outputs[output].shape
        sizes = zip(shape, declared, strict=False)
        return len(shape) == len(declared) and all(a == b for a, b in sizes if isinstance(b, int))

    def _is_mask(self, name: str) -> bool:
        fits = bool(self.actions.counts) and self._blank(name).size == self.actions.size
        return fits and "mask" in name.lower() and name not in self.parts

    def _blank(self, name: str) -> np.ndarray:
        kind = self._inputs[name].type.removeprefix("tensor(").removesuffix(")")
        return np.zeros(_shape(self._inputs[name]), _TYPES.get(kind, kind))

    def _listing(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name} {one.shape}" for name, one in ports.items())
            for ports in (self._inputs, self._outputs)
        )
        return f"takes {inputs} and gives {outputs}"

    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        feed = {name: self._fitted(name, key, observation) for name, key in self._observed.items()}
        if self._mask:
            feed[self._mask] = mask.reshape(_shape(self._inputs[self._mask]))
        feed = {name: one.astype(self._types[name]) for name, one in (feed | state).items()}
        outputs = dict(zip(self._outputs, self._results(feed), strict=True))
        after = {
            name: outputs[out].reshape(state[name].shape) for name, out in self._feedback.items()
        }
        # An action that is fed back is still the action.
        hidden = {out for name, out in self._feedback.items() if "action" not in name.lower()}
        hidden -= {self.options.action}
        return {n: one for n, one in outputs.items() if n not in hidden}, after | self._flags

    def _results(self, feed: Arrays) -> list[np.ndarray]:
        if all(one.type != _BFLOAT16 for one in self._outputs.values()):
            return self._session.run(None, feed)
        values = {name: self._runtime.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
        return [_as_array(one) for one in self._session.run_with_ort_values(None, values)]

    def _fitted(self, name: str, key: str, observation: Arrays) -> np.ndarray:
        """A part of the observation in the input's shape: one-hot, channels first, or flat."""
        values, space = self.part(key, observation), self.parts.get(key)
        shape = _shape(self._inputs[name])
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and prod(shape) > values.size:
            values = spaces.flatten(space, values[0])  # type: ignore[assignment]
        if values.ndim == 4 and values.shape != shape == values.transpose(0, 3, 1, 2).shape:
            return values.transpose(0, 3, 1, 2)
        kept = [[size for size in one if size > 1] for one in (values.shape, shape)]
        fits = values.size == prod(shape) and (kept[0] == kept[1] or len(kept[1]) == 1)
        return values.reshape(shape) if fits else values


def _weights_file(path: Path) -> Path:
    """Where torch's exporter puts the weights of the model at `path`."""
    return path.with_name(f"{path.name}.data")


def _as_array(value: Any) -> np.ndarray:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    if value.data_type() != _BFLOAT16:
        return value.numpy()
    halves = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * prod(value.shape())), np.uint16)
    return (halves.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())


def _shape(port: Any) -> Shape:
    """A size that is left open is that of the batch, or of a sequence of one step."""
    return tuple(size if isinstance(size, int) else 1 for size in port.shape)
