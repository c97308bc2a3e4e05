"""Runs that exist already, with several checkpoints each; and the keys of a user's own trainer."""

import zipfile
from pathlib import Path

import pytest
from builders import pdf_text, read, run_steps, task, write_project
from hallway import Hallway

from lesion.errors import LesionError
from lesion.experiments.checkpoints import RunFolder, steps_in_names
from lesion.experiments.loading import AgentLoader
from lesion.files import read_json
from lesion.pipeline.plan import Plan
from lesion.stats.over_training import aligned
from lesion.study.task import TaskSettings

START = """
task: {id: hallway:Hallway, options: {length: 2}}
splits: {train: [0, 100], validation: [100, 120], test: [200, 240]}
seeds: [7]
conditions: {opposite: {do: patch, donor: twin, at: decision}}
analyses: {}
witnesses: {kinds: []}
"""


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("rl_model_900_steps.zip rl_model_1000_steps.zip", [900, 1000]),
        ("seed3_lr0.001_20.pt seed3_lr0.001_100.pt final.pt", [20, 100, None]),
        ("epoch=1-step=50-r=0.93.ckpt epoch=2-step=99-r=0.95.ckpt", [50, 99]),
        ("500k/model.h5 1.5M/model.h5", [500_000, 1_500_000]),
        ("model_10_0.52.pt model_20_0.87.pt", [10, 20]),
        ("model.40.tar model.80.tar", [40, 80]),
        ("ppo2_000500.pth", [500]),
        ("ppo_nsteps128_128.pt ppo_nsteps128_640.pt", [128, 640]),
        ("steps4096/ckpt_1e5.pt steps4096/ckpt_2.5e5.pt", [100_000, 250_000]),
        ("ckpt_100.pt ckpt_200.pt best_0.93.pt best_7.pt", [100, 200, None, None]),
        ("ckpt_100.pt ckpt_200.pt top_3.pt", [100, 200, None]),
        ("run__0__1798758590/best.pt run__0__1798758590/final.pt", [None, None]),
        ("r=-3.5_it10.pt r=2.25_it20.pt", [10, 20]),
    ],
)
def test_steps_are_read_from_names(names, steps):
    assert steps_in_names(list(map(Path, names.split()))) == steps


def test_runs_are_aligned_by_their_nearest_steps():
    groups = aligned({0: [0, 104, 199, 305], 1: [0, 98, 310], 2: [0, 20]})
    assert groups == [{0: 0, 1: 0, 2: 0}, {0: 104, 1: 98}, {0: 199}, {0: 305, 1: 310}]


@pytest.mark.slow
def test_existing_runs_are_selected_and_followed_without_changing_the_selection(here):
    for run, good in (("a", "20"), ("b", "final")):
        for name in ("0", "10", "20", "final"):
            Path("runs", run, name).mkdir(parents=True)
            Path("runs", run, name, "weights").write_text("uses" if name == good else "ignores")
    agent = "agents: {it: {load: runs/*, checkpoints: '*', adapter: handmade:from_folder}}\n"
    locks = []
    for more in ("", "over_training: [opposite]"):
        folder = run_steps(START + agent + more, until="pdf" if more else "gather")
        locks.append(read_json(folder / "selection.json")["agents"]["it"])
    assert locks[0] == locks[1]
    assert [lock["selected"]["file"] for lock in locks[0].values()] == ["runs/a/20", "runs/b/final"]
    means = read(folder, "over_training_means").query("metric == 'success_change'")
    assert means[["step", "runs", "estimate"]].to_numpy().tolist() == [
        [0, 2, 0],
        [10, 2, 0],
        [20, 2, -0.5],
    ]
    assert "clearly loses success in 1 of 2 runs, starting at step 20" in pdf_text()
    assert "selected here, but made elsewhere" in pdf_text()


@pytest.mark.slow
def test_each_zip_gets_the_statistics_of_its_own_step(here):
    from stable_baselines3 import PPO
    from stable_baselines3.common.callbacks import CheckpointCallback
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    model = PPO("MlpPolicy", VecNormalize(DummyVecEnv([Hallway])), n_steps=16, batch_size=16)
    model.learn(32, callback=CheckpointCallback(16, "run", save_vecnormalize=True))

    def found(normalize):
        loader = AgentLoader(adapter=None, options={}, sampled=False, normalize=normalize)
        settings = TaskSettings(id="hallway:Hallway")
        return RunFolder(Path("run"), None, loader).checkpoints(task(settings.id), settings)

    assert [(each.steps, each.paths[1].name) for each in found("*.pkl")] == [
        (steps, f"rl_model_vecnormalize_{steps}_steps.pkl") for steps in (16, 32)
    ]
    Path("run/best_model.zip").write_bytes(Path("run/rl_model_16_steps.zip").read_bytes())
    model.get_env().save("run/vecnormalize.pkl")
    statistics = {each.paths[0].name: each.paths[1].name for each in found("*.pkl")}
    assert statistics["best_model.zip"] == "rl_model_vecnormalize_16_steps.pkl"
    with pytest.raises(LesionError, match="VecNormalize"):
        found(None)
    with pytest.raises(LesionError, match="has the step of best_model"):
        found("*32_steps.pkl")


@pytest.mark.slow
def test_runs_with_the_same_weights_in_other_files_get_a_caveat(here):
    from stable_baselines3 import PPO

    for run in "ab":
        Path("runs", run).mkdir(parents=True)
        model = PPO("MlpPolicy", Hallway(), n_steps=16, batch_size=16, seed=1)
        model.save(f"runs/{run}/it", exclude=["seed"])
        with zipfile.ZipFile(f"runs/{run}/it.zip", "a") as saved:
            saved.comment = run.encode()
    folder = run_steps(START + "agents: {it: {load: runs/*, checkpoints: '*.zip'}}", "claims")
    assert "very same weights" in str(read_json(folder / "levels.json")["warnings"])


def planned(agent, more=""):
    write_project(Path(), it=f"{START}agents: {{it: {{{agent}}}}}\n{more}")
    return Plan({}).graph.jobs


def test_a_sweep_and_the_tasks_options_reach_the_command(here):
    command = "train: 'go {seed} {out} {lr} {task.length} {{lr}} ${x}'"
    jobs = planned(command + ", sweep: {lr: [3e-4, '1.10']}")
    told = [job.settings["values"] for job in jobs.values() if job.rule == "train"]
    assert told == [{"lr": lr, "seed": 7, "task.length": 2} for lr in (0.0003, "1.10")]


def test_a_secret_in_the_command_is_written_nowhere(here):
    jobs = planned("train: 'go {seed} {out} --api-key hunter2hunter2'")
    assert not any(b"hunter2" in job.to_json() for job in jobs.values())


@pytest.mark.parametrize(
    ("agent", "more", "said"),
    [
        ("train: 'go {out}'", "", "say where the run's seed goes"),
        ("train: 'go {seed}'", "", "say where the folder"),
        ("train: 'go {seed} {out} {test_start}'", "", "unknown placeholder 'test_start'"),
        ("train: 'go {seed} {out}', sweep: {lr: [1, 2]}", "", r"write \{lr\} in train"),
        ("train: 'go {seed} {out}', chekpoints: x", "", "Did you mean 'checkpoints'"),
        ("train: 'cd x && go {seed} {out}'", "", "Put it in a script"),
        ("train: 'go {seed} {out} \"x'", "", "cannot be split"),
        ("train: 'go {seed} {out}', load: x", "", "under checkpoints"),
        ("memory: gru, checkpoints: x", "", "only with train or load"),
        ("load: Snakefile, checkpoints: x", "", "no folder matches"),
        ("load: config, checkpoints: '*.pt'", "", "It holds: config.yaml"),
        ("memory: gru", "over_training: [oposite]", "Did you mean 'opposite'"),
        ("adapter: handmade:uses_hint", "over_training: [opposite]", "no agent has checkpoints"),
    ],
)
def test_mistakes_are_named(here, agent, more, said):
    with pytest.raises(LesionError, match=said):
        planned(agent, more)
