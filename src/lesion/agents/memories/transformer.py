"""A causal Transformer with gated retrieval.

The current features x attend over the encoded window, which gives the retrieval r. The heads
read x + σ(W[x; r]) ⊙ r, so the past reaches them through r alone. The sites, in order:

context    [batch, window, width + 1]  each slot's token, then its kind; oldest first
attention  [batch, heads, window]      the retrieval's weights
sources    [batch, 2, width]           r from real transitions, and r from padding
retrieval  [batch, width]              their sum
gated      [batch, width]
"""

from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.agents.memory import PADDING, REAL
from lesion.agents.modules import LayerState, MemoryLayer, as_vectors

_HIDDEN = -1e9  # a logit that softmax ignores, yet finite where every slot is hidden


class Block(nn.Module):
    """Causal self-attention, then a feed-forward layer.

    A token attends to the real tokens before it, and to a null slot. It does not attend to
    itself: it would be its own best match, and the residual carries it anyway.
    """

    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value = _projections(width, inner)
        self.output = nn.Linear(inner, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, tokens: Tensor, allowed: Tensor | None) -> Tensor:
        normed = self.norm(tokens)
        q, k, v = (
            _split_heads(layer(normed), self.heads) for layer in (self.query, self.key, self.value)
        )
        k, v = (pad(past, (0, 0, 1, -1)) for past in (k, v))  # a step later, after the null slot
        mixed = scaled_dot_product_attention(q, k, v, attn_mask=allowed, is_causal=allowed is None)
        tokens = tokens + self.output(_merge_heads(mixed))
        return tokens + self.feed(tokens)


class TransformerLayer(MemoryLayer):
    """The module of `Transformer`. Its state is the window's tokens [batch, window, width] and
    their kinds [batch, window]. A token is a past step's features plus an embedding of its action,
    and its kind says whether the slot holds a real step or padding."""

    state_names = ("tokens", "kinds")

    def __init__(
        self, width: int, actions: int, window: int, layers: int, heads: int, attends_padding: bool
    ) -> None:
        super().__init__(width)
        self.window, self.heads, self.attends_padding = window, heads, attends_padding
        inner = heads * ceil(width / heads)
        self.action = nn.Parameter(torch.zeros(actions, width))
        self.blocks = nn.ModuleList(Block(width, heads, inner) for _ in range(layers - 1))
        self.padding = nn.Parameter(torch.randn(width))
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value = _projections(width, inner)
        self.slot_bias = nn.Parameter(torch.zeros(heads, window))
        self.output = nn.Linear(inner, width, bias=False)  # so that r is the sum of its sources
        self.gate = nn.Linear(2 * width, width)

    def initial(self, batch: int) -> LayerState:
        kinds = torch.full((batch, self.window), PADDING, dtype=torch.int8)
        return torch.zeros(batch, self.window, self.size), kinds

    def advance(self, features: Tensor, state: LayerState) -> LayerState:
        newest = (features[:, None], state[1].new_full((len(features), 1), REAL))
        return tuple(torch.cat([a[:, 1:], b], 1) for a, b in zip(state, newest, strict=True))

    def remember(self, state: LayerState, actions: Tensor) -> LayerState:
        state[0][:, -1] += as_vectors(actions, len(self.action)) @ self.action
        return state

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        context = hooks("context", torch.cat([state[0], state[1][..., None]], -1))
        retrieval = self._retrieve_step(features, context[..., :-1], context[..., -1], hooks)
        return hooks("gated", self._gated(features, retrieval)), self.advance(features, state)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        tokens = features + as_vectors(actions, len(self.action)) @ self.action
        early = self.window + 1  # the steps whose window still reaches the episode's start
        retrieval = self._retrieve_early(features[:, :early], tokens[:, :early])
        if features.shape[1] > early:
            past = tokens[:, 1:-1]
            late = self._retrieve_sliding(
                features[:, early:], past, torch.full(past.shape[:2], REAL)
            )
            retrieval = torch.cat([retrieval, late], 1)
        return self._gated(features, retrieval)

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        tokens = (features + as_vectors(actions, len(self.action)) @ self.action)[:, :-1]
        kinds = pad(state[1], (0, tokens.shape[1]), value=REAL)
        retrieval = self._retrieve_sliding(features, torch.cat([state[0], tokens], 1), kinds)
        return self._gated(features, retrieval)

    def _retrieve_sliding(self, features: Tensor, tokens: Tensor, kinds: Tensor) -> Tensor:
        """Each step's retrieval. `tokens` start a window before `features`, and lack its last."""
        windows = tokens.unfold(1, self.window, 1).transpose(2, 3).flatten(0, 1)
        kinds = kinds.unfold(1, self.window, 1).flatten(0, 1)
        return self._retrieve_step(features.flatten(0, 1), windows, kinds, NO_HOOKS).view_as(
            features
        )

    def _retrieve_step(
        self, features: Tensor, tokens: Tensor, kinds: Tensor, hooks: StepHooks
    ) -> Tensor:
        """One step's retrieval. Slots before the batch's first real one need no encoding."""
        real = kinds >= REAL
        padded = (kinds == PADDING) & torch.tensor(self.attends_padding)  # ONNX takes no bool
        first = int(real.any(0).int().argmax()) if real.any() else self.window - 1
        if self._hooked():
            first = 0  # so that a site keeps its shape
        keys, values = self._keys_and_values(self._encode(tokens[:, first:], real[:, first:]))
        pad_key, pad_value = self._keys_and_values(self.padding[None, None])
        query = self._queries(features[:, None])
        scores = pad((query @ keys.transpose(2, 3))[:, :, 0], (first, 0))
        scores = (
            torch.where(real[:, None], scores, (query @ pad_key.transpose(2, 3))[:, :, 0])
            + self.slot_bias
        )
        weights = hooks("attention", _softmax(scores, (real | padded)[:, None]))
        from_real = (weights * real[:, None])[:, :, None, first:] @ values
        from_padding = (weights * padded[:, None]).sum(-1)[..., None, None] * pad_value
        sources = self.output(_merge_heads(torch.cat([from_real, from_padding], 2)))
        return hooks("retrieval", hooks("sources", sources).sum(1))

    def _retrieve_early(self, features: Tensor, tokens: Tensor) -> Tensor:
        """The retrievals of all steps whose window reaches the episode's start, at once. They share
        one encoding of the tokens, and all padding is one column of the attention."""
        steps = torch.arange(features.shape[1])
        ages = steps[:, None] - steps
        empty = (torch.arange(self.window) < self.window - steps[:, None]) & self.attends_padding
        pad_bias = self.slot_bias[:, None].masked_fill(~empty, _HIDDEN).logsumexp(-1, keepdim=True)
        bias = torch.cat([self.slot_bias[:, self.window - ages.clamp(min=1)], pad_bias], -1)
        allowed = torch.cat([ages > 0, empty.any(-1, keepdim=True)], -1)
        blank = self.padding.expand(len(tokens), 1, -1)
        keys, values = self._keys_and_values(torch.cat([self._encode(tokens, None), blank], 1))
        weights = _softmax(self._queries(features) @ keys.mT + bias, allowed)
        return self.output(_merge_heads(weights @ values))

    def _encode(self, tokens: Tensor, real: Tensor | None) -> Tensor:
        """Passes tokens [batch, slot, width] through the blocks. They attend only to `real`
        slots."""
        allowed = None
        if real is not None and not real.all():
            causal = torch.ones(real.shape[1], real.shape[1], dtype=torch.bool).tril()
            allowed = pad(real, (1, -1), value=True)[:, None, None] & causal
        if self.blocks:  # or the blocks' outputs would drown what each token itself says
            tokens = tokens * self.size**0.5
        for block in self.blocks:
            tokens = block(tokens, allowed)
        return tokens

    def _queries(self, features: Tensor) -> Tensor:
        queries = _split_heads(self.query(self.norm(features)), self.heads)
        return queries * queries.shape[-1] ** -0.5

    def _keys_and_values(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.norm(tokens)
        return _split_heads(self.key(normed), self.heads), _split_heads(
            self.value(normed), self.heads
        )

    def _gated(self, features: Tensor, retrieval: Tensor) -> Tensor:
        return features + self.gate(torch.cat([features, retrieval], -1)).sigmoid() * retrieval


def _projections(width: int, inner: int) -> tuple[nn.Linear, nn.Linear, nn.Linear]:
    """The layers for query, key and value. The first two start equal, so that like attends to like.

    From unrelated ones, learning to look a key up stalls on a long plateau.
    """
    query, key, value = (nn.Linear(width, inner) for _ in range(3))
    key.weight.data.copy_(nn.init.orthogonal_(query.weight))
    return query, key, value


def _softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """The softmax over the allowed slots. It is all zero where none is allowed."""
    return scores.masked_fill(~allowed, _HIDDEN).softmax(-1) * allowed


def _split_heads(values: Tensor, heads: int) -> Tensor:
    """[batch, slots, heads × size] → [batch, heads, slots, size]"""
    return values.unflatten(-1, (heads, -1)).transpose(1, 2)


def _merge_heads(values: Tensor) -> Tensor:
    """The inverse of `_split_heads`."""
    return values.transpose(1, 2).flatten(2)
