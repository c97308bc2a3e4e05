"""Page one: each question, its answer, the number behind it and its main caveat."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from lesion.experiments.battery import RESET
from lesion.report import answer, contents
from lesion.report.comparison import Compared
from lesion.report.statements import claim_number, claim_row, claimed_levels, statement
from lesion.results.labels import level_text
from lesion.results.result import Result
from lesion.results.study import Results
from lesion.results.wording import code, counted, sentences, value, with_interval
from lesion.stats.comparison import IQM
from lesion.stats.contents import named
from lesion.stats.verdicts import ELSEWHERE
from lesion.study.claims import Gap
from lesion.study.conditions import CONTROL
from lesion.study.metrics import CHANGE_OF, RETURN, Metric
from lesion.study.model import RANDOM_POLICY, Study

_ANSWER_WORDS, _CAVEAT_WORDS, _SHARED_CAVEAT_WORDS = 42, 70, 24
_MOST_BARS, _MOST_PARTS = 6, 8
_SIGHT = "What does it look at?"
_ANSWERS = {"yes": "Yes.", "no": "No.", "inconclusive": "It is not settled."}


class Bar(NamedTuple):
    """An estimate to draw. `ends` are its start, value and interval, as shares of the axis, and
    `trivial` is the best trivial policy's score."""

    label: str
    text: str
    ends: list[float]
    trivial: float | None


@dataclass(frozen=True)
class Card:
    """A question, with its answer in a sentence or two."""

    question: str
    answer: str
    number: str = ""
    caveat: str = ""
    bars: list[Bar] = field(default_factory=list)

    def words(self) -> int:
        """As printed, with the bars' labels."""
        bars = (f"{bar.label} {bar.text}" for bar in self.bars)
        texts = [self.question, self.answer, self.number, "Caveat:", self.caveat, *bars]
        return len(" ".join(texts).split())


def shared_card(name: str, study: Study, results: Results, brief: bool) -> Card:
    """For a page that several studies share. A `brief` one states only its first claim."""
    return _study_card(f"{name}: {title_of(name, study)}", study, results, False, brief)


def cards(study: Study, results: Results) -> list[Card]:
    """For a report on one study: its answer, the standard questions about an agent, the caveat."""
    card = _study_card("The answer", study, results, single=True)
    if results.facts.compared:
        return [card]
    agent = focus(study, results)
    first, *rest = _agent_cards(results.of_agents([agent]))
    if len(results.agents) > 1:
        first = replace(first, question=f"Does {code(agent)} need its memory?")
    lead = [replace(card, caveat="")] * bool(study.claims)
    first = first if lead else replace(first, bars=card.bars)
    return [*lead, first, *rest, Card("What to bear in mind", _main_caveat(study, results, agent))]


def title_of(name: str, study: Study) -> str:
    """The study's question."""
    return study.title or f"What do the agents of {name} use?"


def _study_card(
    title: str, study: Study, results: Results, single: bool, brief: bool = False
) -> Card:
    """From the claims that answer the title; without any, from the comparison or the verdicts.
    Several studies share the page, so they leave reasons and lesser caveats to their chapters."""
    primary = [name for name, claim in study.claims.items() if claim.primary]
    claims = study.report.answer
    if not claims and not results.facts.compared:
        claims = (primary or list(study.claims))[:2]
    caveat = _main_caveat(study, results, words=_CAVEAT_WORDS if single else _SHARED_CAVEAT_WORDS)
    if claims := claims[:1] if brief else claims:
        text = " ".join(statement(results, study, name, why=single) for name in claims)
        claim = study.claims[claims[0]]
        first = claim_number(results, claim, claim_row(results, claims[0]), labelled=True)
        return Card(title, text, first, caveat, _claim_bars(study, results, claims))
    if results.facts.compared:
        compared = Compared(results)
        rows = [
            (row.agent, row) for row in compared.rows(IQM).dropna(subset="estimate").itertuples()
        ]
        rows.sort(key=lambda one: -one[1].estimate)
        text = " ".join(compared.findings())
        return Card(title, text, "", caveat, _bars(rows[:_MOST_BARS], compared.scale, {}))
    own = results.of_agents([agent := focus(study, results)])
    scores = results.find(source=CONTROL, metric=own.headline).dropna(subset="estimate")
    rows = [(row.agent, row) for row in scores.itertuples()]
    metric = own.metric(own.headline)
    number = f"{metric.label} {with_interval(dict(rows)[agent], metric)}"
    text = _fitted(answer.verdicts(own)) or "Its memory could not be tested."
    return Card(
        title, text, number, caveat, _bars(rows[:_MOST_BARS], metric, _trivial(results, metric))
    )


def focus(study: Study, results: Results) -> str:
    """The agent to describe: one that has a state and has learned, as far as any has; of those,
    that of the leading claim, or else the first."""
    subjects = study.subjects()
    claimed = [study.claims[name].agent for name in study.report.answer or study.claims][:1]

    def lacks(agent: str) -> tuple[bool, ...]:
        aimless = subjects[agent].agent.adapter == RANDOM_POLICY
        stateless = answer.is_stateless(results, agent)
        return aimless, agent in results.facts.unlearned, stateless, agent not in claimed

    return min(results.agents, key=lacks)


def _agent_cards(results: Results) -> list[Card]:
    """The standard questions about the one agent of `results`, as far as they were tested."""
    where = [
        text
        for name in named(results.facts.sources, "units", "layers")
        if name in results.sources("analysis")
        for text in sentences(results.analysis(name).state_findings(Result(results, name)))
    ]
    remembers = [*contents.remembered(results), *contents.variables(results)]
    answers = {
        "Does it need its memory?": _needs_memory(results),
        "Does it use the cue?": _uses_cue(results),
        "What does it remember?": [*answer.clocks(results), *remembers],
        "For how long?": answer.horizons(results),
        "Where?": where,
        _SIGHT: answer.sight(results),
    }
    agent = code(results.agents[0])
    texts = {question: _fitted(own) for question, own in answers.items()}
    bars = {_SIGHT: _sight_bars(results)}
    return [
        Card(
            question,
            text.replace(f"The agent {agent}", "It").replace("The agent", "It"),
            bars=bars.get(question, []),
        )
        for question, text in texts.items()
        if text
    ]


def _sight_bars(results: Results) -> list[Bar]:
    """Its score with each part swapped, or else hidden, if the parts are few."""
    edits = results.reliance().query("into != 'memory' and during == 'all'")
    for do, verb in (("swap", "swapped"), ("occlude", "hidden")):
        own = edits[(edits["do"] == do) & (edits["verdict"] != "n/a")].drop_duplicates("part")
        if 0 < len(own) <= _MOST_PARTS:
            metric = results.metric(results.headline)
            wanted = {f"{metric.label} with no edit": (CONTROL, "")}
            wanted |= {f"{r.part} {verb}": (r.condition, r.level) for r in own.itertuples()}
            rows = [
                (text, row)
                for text, (source, level) in wanted.items()
                for row in results.find(source=source, level=level, metric=metric.name).itertuples()
            ]
            return _bars(rows, metric, _trivial(results, metric))
    return []


def _main_caveat(
    study: Study, results: Results, agent: str = "", words: int = _CAVEAT_WORDS
) -> str:
    """What bears on the results, of that agent or of any that is no baseline by design; then the
    study's own. Among several studies, that one stands for the scale too."""
    unfit = {name for name, facts in results.facts.unlearned.items() if facts.unfit}
    named = [one for name in study.report.answer for one in study.claims[name].agents]
    agents = [agent] if agent else [a for a in named or results.agents if a not in unfit]
    fit = results.of_agents(list(dict.fromkeys(agents)) or results.agents)
    found = [*answer.leaks(results), answer.failures(results), *answer.caveats(fit, not agent)]
    found += [study.scale] if agent or not study.report.caveat else []
    text = f"{_fitted(found, words)} {study.report.caveat}".strip()
    runs = min(map(len, fit.locks.values()))
    few = "It is one training run" if runs == 1 else f"It rests on {counted(runs, 'training run')}"
    return text or f"{few}; another may differ."


def _needs_memory(results: Results) -> Iterator[str]:
    row = next(results.verdicts().query("question == 'needs-memory'").itertuples())
    by_return = row.verdict == "yes" and not row.in_points
    metric = results.metric(RETURN.name if by_return else results.headline)
    scores = [
        with_interval(one, metric)
        for name in (CONTROL, RESET)
        for one in results.find(source=name, metric=metric.name).itertuples()
    ]
    if row.cause == "stateless":
        yield f"It has no state, though {ELSEWHERE}. Its {metric.label} is {scores[0]}."
        return
    if row.verdict == "n/a" or len(scores) < 2:
        yield f"That could not be tested: {row.note}"
        return
    found = f"Its {metric.label} is {scores[0]}, and {scores[1]} if wiped at every step."
    if answer.gains(results, results.agents[0]):
        yield f"It {answer.BETTER_WIPED} {found}"
        return
    yield f"{_ANSWERS[row.verdict]} {found}"
    plain = ("drop in success", "share of the lead over the best trivial policy lost")
    if row.note not in plain and not (row.verdict == "no" and not row.slight):
        yield (
            "The effect is slight, but not zero."
            if row.slight
            else f"That rests on this: {row.note.rstrip('.')}."
        )


def _uses_cue(results: Results) -> Iterator[str]:
    found = {row.question: row for row in results.verdicts().itertuples()}
    stores, uses = (found[question] for question in ("stores-cue", "uses-cue"))
    if uses.verdict in _ANSWERS and uses.cause != "stateless":
        though = ", though it stores it" * (stores.verdict == "yes")
        yield {
            "yes": "Yes. It stores the cue, and follows it.",
            "no": f"No{though or ', not from its state'}.",
            "inconclusive": f"It is not settled{though}.",
        }[uses.verdict]


def _fitted(texts: Iterable[str], words: int = _ANSWER_WORDS) -> str:
    """Whole sentences, as many as fit; the chapter has all."""
    kept: list[str] = []
    for text in (own := [one for one in texts if one]):
        if len(" ".join([*kept, text]).split()) > words and (kept or len(text.split()) > 2 * words):
            break
        kept.append(text)
    return " ".join(kept + ["The chapter says more."] * (len(kept) < len(own)))


def _claim_bars(study: Study, results: Results, claims: list[str]) -> list[Bar]:
    """What the claims compare, as far as it is on the scale of the first."""
    terms: dict[tuple[str, str, str], Any] = {}
    first = study.claims[claims[0]]
    metric = results.metric(CHANGE_OF.get(first.metric, first.metric), first.source)
    for name in claims:
        claim, level = study.claims[name], claim_row(results, name).level
        if CHANGE_OF.get(claim.metric, claim.metric) != metric.name:
            continue
        if not (claim.versus or claim.minus or terms):
            terms |= _terms(results, Gap(agent=claim.agent), "", metric)
        for gap in filter(None, (claim, claim.minus)):
            terms |= _terms(results, gap, level, metric)
    keys = list(terms)[:4]
    differing = [i for i in range(3) if len({key[i] for key in keys}) > 1]
    # A level is worth a word only where nothing else tells two bars apart.
    shown = [i for i in differing if i < 2]
    shown = differing if len({tuple(key[i] for i in shown) for key in keys}) < len(keys) else shown
    words = [", ".join(key[i] for i in shown or [0] if key[i]).split(", ") for key in keys]
    common = set.intersection(*map(set, words)) if words else set()
    labels = (", ".join([word for word in own if word not in common] or own) for own in words)
    return _bars(list(zip(labels, terms.values(), strict=False)), metric, _trivial(results, metric))


def _terms(
    results: Results, gap: Gap, level: str, metric: Metric
) -> dict[tuple[str, str, str], Any]:
    found = {}
    for agent in filter(None, (gap.agent, gap.versus)):
        entries = claimed_levels(results, gap, agent)
        for entry in sorted(entries, key=lambda entry: entry.level != level)[:1]:
            wanted = {"agent": agent, "source": gap.source, "level": entry.level}
            for row in results.find(cue=gap.cue, metric=metric.name, **wanted).itertuples():
                swept = level_text(entry.swept)
                task_alone = entry.kind == "condition" and entry.do is None and swept
                name = swept if task_alone else results.label(gap.source)
                if len(entries) > 1:
                    keys = " and ".join(entry.swept)
                    name = f"the worst {keys}" if task_alone else f"{name}, {swept}"
                found[agent, name, swept] = row
    return found


def _trivial(results: Results, metric: Metric) -> dict[str, float]:
    """The best trivial policy's score on each agent's task, if the audit has that metric."""
    return {
        agent: audit.trivial[metric.name].value
        for variant, audit in results.audit.variants.items()
        for agent in results.agents_under(variant)
        if metric.name in audit.trivial
    }


def _bars(rows: list[tuple[str, Any]], metric: Metric, trivial: dict[str, float]) -> list[Bar]:
    if len(rows) < 2:
        return []
    # Only beside a control, since a condition may change the task.
    marks = [
        trivial.get(row.agent) if trivial and row.source == CONTROL else None for _, row in rows
    ]
    ends = [end for _, row in rows for end in (row.low, row.high)] + list(filter(None, marks))
    low, high = (0, 1) if metric.is_rate else (min(0, *ends), max(0, *ends))
    start, low = (0, low) if high else (1.1 * low, 1.1 * low)  # among costs too, longer is better

    def share(x: float) -> float:
        return (x - low) / ((high - low) or 1)

    return [
        Bar(
            label,
            value(row.estimate, metric),
            [share(x) for x in (start, row.estimate, row.low, row.high)],
            None if mark is None else share(mark),
        )
        for (label, row), mark in zip(rows, marks, strict=True)
    ]
