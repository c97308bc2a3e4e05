import builders
import gymnasium
import numpy as np
import pytest

from lesion.errors import LesionError
from lesion.results.study import Results

BINDING = "lesion/Binding-v0"


@pytest.mark.parametrize(("query", "query_step"), [("before", 0), ("after", 17)])
@pytest.mark.parametrize("pairs", [1, 5, 16])
def test_looking_the_key_up_wins_and_nothing_else(query, query_step, pairs):
    env = gymnasium.make(BINDING, pairs=pairs, query=query)
    for seed in range(6):
        tokens = [env.reset(seed=seed)[0], *(env.step(0)[0] for _ in range(17))]
        table = {t[:64].argmax(): t[64:72].argmax() for t in tokens if t[64:72].any()}
        assert len(table) == pairs
        assert [step for step, token in enumerate(tokens) if token[72]] == [query_step]
        value = table[tokens[query_step][:64].argmax()]
        _, reward, ended, _, _ = env.step((value + seed % 2) % 8)
        assert (reward, ended) == (1 - seed % 2, True)


def test_neither_the_answer_nor_its_place_is_guessable():
    batch = builders.task(BINDING, pairs=4).start(np.arange(4000), [None] * 4000)
    assert np.bincount(batch.answers) / 4000 == pytest.approx([1 / 8] * 8, abs=0.02)
    pairs = batch.keys[:, 1:-1][batch.values[:, 1:-1] >= 0].reshape(-1, 4)
    assert (pairs == batch.keys[:, -1:]).mean(axis=0) == pytest.approx([1 / 4] * 4, abs=0.03)


def test_too_many_pairs():
    with pytest.raises(LesionError, match="32 pairs need as many slots; there are 16"):
        builders.task(BINDING, pairs=32)


def test_the_figures_baseline_is_the_commonest_value_at_each_load(here):
    folder = builders.run_steps(
        """
        task: {id: lesion/Binding-v0}
        agents: {random: {adapter: lesion.agents.random_policy:RandomPolicy, options: {actions: 8}}}
        conditions: {load: {task: {pairs: [1, 2, 8]}}}
        analyses: {}
        """
    )
    results = Results({path.stem: path for path in folder.iterdir() if path.suffix != ".parquet"})
    floors = [results.floor("", "load", f"pairs={pairs}") for pairs in (1, 2, 8)]
    assert floors == pytest.approx([1, 9 / 16, 0.325], abs=0.015)
