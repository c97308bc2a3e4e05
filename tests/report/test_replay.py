"""`lesion replay` on real results, and its page in a real browser."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from builders import overwrite, pdf_text, run_steps
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from lesion.cli.main import app
from lesion.files import read_json

pytestmark = pytest.mark.slow

TITLE = '</script><img src=x onerror=alert(1)> &amp; "REPLAY DATA" <!-- ü'
SPLITS = "splits: {train: [0, 200], validation: [1000, 1040], test: [2000, 2040]}"
STUDY = f"""
    title: {json.dumps(TITLE)}
    {SPLITS}
    task: {{id: lesion/Seal-v0, options: {{delay: 6}}}}
    seeds: 1
    training: {{steps: 1}}
    agents:
      keeper: {{adapter: handmade:uses_seal}}
      gru: {{memory: gru, width: 8}}
      transformer: {{memory: transformer, width: 8, window: 8}}
    conditions:
      opposite: {{do: patch, donor: twin, at: 3}}
      noise: {{do: noise, at: 2, sigma: [0, 5]}}
      hidden: {{do: occlude, at: 0}}
      longer: {{task: {{delay: 9}}}}
    analyses: {{}}
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run_steps(STUDY, until="pdf")
    return folder


@pytest.fixture
def study(finished, here):
    return shutil.copytree(finished, here, dirs_exist_ok=True)


def replay(*options, fails=False):
    result = CliRunner().invoke(app, ["replay", "it", *options], catch_exceptions=False)
    assert result.exit_code == (2 if fails else 0), result.output
    return result.output.strip()


def data(path):
    return json.loads(re.search('id="data">(.*?)</script>', Path(path).read_text())[1])


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        missing = pytest.fail if os.environ.get("LESION_REQUIRE_TOOLS") else pytest.skip
        missing("the replay page is tested in Chromium, and there is none on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page; afterwards, it must have had no error and asked for nothing but itself."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))

    def open_file(path):
        url = Path(path).resolve().as_uri()
        page.on("request", lambda r: r.url == url or r.url[:5] == "data:" or trouble.append(r.url))
        page.goto(url)
        return page

    yield open_file
    page.close()
    assert trouble == []


def test_an_edited_observation_is_shown_at_the_steps_of_the_edit(study, visit):
    page = visit(replay("--agent", "keeper", "--condition", "hidden"))
    assert page.inner_text("#treatment .sees figcaption") == "Before the edit"
    assert set(re.findall(r"\d", page.inner_text("#treatment .edited pre"))) == {"0"}
    assert page.is_hidden("#control .edited")
    page.keyboard.press("ArrowRight")
    assert page.is_hidden("#treatment .edited")
    assert page.inner_text("#treatment .sees figcaption") == "What the agent sees"


def test_scrubbing_changes_the_frame(study, visit):
    page = visit(replay("--agent", "keeper", "--condition", "opposite", "--episode", "2001"))
    assert page.inner_text("h1") == page.title() == TITLE
    assert "episode 2001 · cue moon" in page.inner_text("#about")
    assert page.inner_text("#to-edit").endswith("step 3")
    assert "seal: moon" in page.inner_text("#treatment .sees pre")

    def pictures():
        return [page.get_attribute(f"#treatment .{part} img", "src") for part in ("world", "map")]

    first = pictures()
    page.locator("#slider").fill("4")
    assert page.inner_text("#now") == "step 4 of 7"
    assert all(now != before for now, before in zip(pictures(), first, strict=True))
    assert "seal" not in page.inner_text("#treatment .sees pre")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#now") == "step 5 of 7"
    page.click("#to-parts")
    assert page.inner_text("#control .chosen").strip() == "invoke moon"
    assert page.inner_text("#treatment .chosen").strip() == "invoke raven"
    page.keyboard.press("Home")
    assert pictures() == first
    assert page.evaluate("[...document.images].every(i => i.hidden || i.naturalWidth > 0)")


def test_sides_of_different_lengths_with_probabilities(study, visit):
    page = visit(replay("--agent", "transformer", "--condition", "longer"))
    assert "Attention" in page.inner_text("#control .heat")
    page.locator("#slider").fill("9")
    assert "over" in page.inner_text("#control .policy")
    shares = re.findall(r"(\d+)%", page.inner_text("#treatment .policy"))
    assert sum(map(int, shares)) == 100


def test_a_task_that_does_not_render_shows_raw_observations(here, visit):
    agents = "agents: {it: {adapter: handmade:uses_hint}}"
    run_steps(f"{SPLITS}\ntask: {{id: hallway:Hallway}}\n{agents}", until="replay")
    page = visit("reports/quick/replays/it/replay.html")
    assert page.is_hidden("#control .world")
    assert re.match(r"\[[01]\. +[01]\. +0\.\d+", page.inner_text("#control .sees pre"))


def test_the_profile_and_the_probes_follow_the_step_in_view(here, visit):
    study = """
        task: {id: contents:planted_task, parts: {"<b>": 0, rest: "1:"}, variables: [used]}
        agents: {line: {adapter: contents:planted_agent}}
        conditions: {wiped: {do: reset, at: 7}}
        analyses: {profile: {do: profile}}
    """
    run_steps(f"{study}    {SPLITS}")
    page = visit(replay("--condition", "wiped"))

    def effects():
        titles = page.locator("#profile td[title]").evaluate_all("all => all.map(e => e.title)")
        return [title for title in titles if not title.endswith(": 0%")]

    assert effects() == []
    for _ in range(7):
        page.keyboard.press("ArrowRight")
    assert effects() == ["<b>, 3 steps ago: 100%"]
    true, read = page.locator("#control .variables td").all_inner_texts()
    assert true == read != ""
    assert page.locator("#treatment .variables td").first.inner_text() == true


def test_the_page_follows_the_state_of_a_machine_that_does_as_well(here, visit):
    run_steps("""
        task: {id: lesion/Seal-v0, options: {delay: 6}}
        splits: {train: [0, 500], validation: [1000, 1040], test: [2000, 2200]}
        agents: {keeper: {adapter: handmade:uses_seal}}
        conditions: {opposite: {do: patch, donor: twin, at: 3}}
        analyses: {}
    """)
    page = visit(replay())

    def states():
        return page.locator(".machine output").all_inner_texts()

    assert states() == ["the start"] * 2
    page.keyboard.press("ArrowRight")
    before, same = states()
    assert before == same and re.fullmatch(r"[12] of 2 \(decides: .+ \(100%\)\)", before)
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    assert states()[0] == before != states()[1]


def test_the_report_shows_the_most_harmful_intervention(study):
    shown = read_json(Path("reports/quick/replays/it/replay.json"))["shown"]
    assert (shown["agent"], shown["condition"], shown["first_difference"]) == (
        "keeper",
        "opposite",
        6,
    )
    assert "Step 6 of the replay" in pdf_text()


def test_the_heat_map_shows_the_edit(study):
    for sigma, same in (("0", True), ("sigma=5", False)):
        control, treatment = data(
            replay("--agent", "gru", "--condition", "noise", "--level", sigma)
        )["sides"]
        assert (control["heat"] == treatment["heat"]) == same


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--agent gur", "Did you mean 'gru'? Valid: keeper, gru, transformer."),
        ("--agent gru --condition nois", "Valid: opposite, noise, hidden, longer"),
        ("--condition noise --level 3", "Valid: sigma=0, sigma=5."),
        ("--episode 7", "The test seeds are 2000 to 2039."),
        ("--run 4", "Valid: 0."),
        ("--preset full", "results of it are missing"),
        ("--out config/config.yaml", "should name an .html file"),
    ],
)
def test_bad_input_lists_what_is_possible(study, options, message):
    assert message in replay(*options.split(), fails=True)


def test_a_study_edited_since_its_results_is_refused(study):
    path = Path("config/studies/it.yaml")
    path.write_text(path.read_text().replace("donor: twin", "donor: other"))
    assert "out of date" in replay("--agent", "keeper", "--condition", "opposite", fails=True)


def test_nothing_is_written_for_a_changed_checkpoint_or_episode(study):
    lock = read_json(Path("results/quick/it/locks/gru/0/selection.json"))
    Path(lock["selected"]["file"]).write_bytes(b"other")
    assert "but the selection locked" in replay("--agent", "gru", fails=True)
    overwrite(Path("results/quick/it/episodes.parquet"), "success", True)
    message = replay("--agent", "keeper", "--condition", "opposite", fails=True)
    assert "does not play as episodes.parquet says: its success is False" in message
    assert not list(Path("reports/quick").glob("*.html"))
