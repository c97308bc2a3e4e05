import sys
from dataclasses import replace

import builders
import numpy as np
import pytest
from PIL import Image

from lesion.errors import LesionError
from lesion.replications.cheese.procgen import load_sprites, render

WORLD = 25
WALL, CHEESE, MOUSE = FILES = (
    "kenney/Ground/Sand/sandCenter.png",
    "misc_assets/cheese.png",
    "kenney/Enemies/mouse_move.png",
)
BACKGROUNDS = [
    "topdown_backgrounds/floortiles.png",
    *(f"topdown_backgrounds/backgrounddetailed{number}.png" for number in range(1, 9)),
]
BROWN, YELLOW, RED, BLUE = (150, 100, 50), (255, 255, 0), (255, 0, 0), (0, 0, 255)
ABSENT = (-1, -1)


def write(folder, flat=True, wall=((BROWN,),), cheese=((YELLOW,),), mouse=((RED,),)):
    for name, pixels in zip(FILES, (wall, cheese, mouse), strict=True):
        path = folder / (name.split("/")[-1] if flat else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.array(pixels, dtype=np.uint8)).save(path)
    return str(folder)


def write_backgrounds(folder, flat=True, first=None):
    """Background i is plain (0, 100 + i, 0), unless `first` replaces background 0."""
    for index, name in enumerate(BACKGROUNDS):
        path = folder / (name.split("/")[-1] if flat else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = first if first and index == 0 else [[(0, 100 + index, 0)]]
        Image.fromarray(np.array(pixels, dtype=np.uint8)).save(path)
    return str(folder)


def backgrounds_in(frames):
    """The one background that each frame shows; no sprite has green without red."""
    shown = [set(frame[(frame[..., 0] == 0), 1].tolist()) for frame in frames]
    assert all(len(greens) == 1 for greens in shown)
    return [greens.pop() - 100 for greens in shown]


def maze(folder, **options):
    options = {"size": 15, "pixels": "procgen", "sprites": folder, **options}
    return builders.task("lesion/Cheese-v0", **options)


def draw(folder, walls=(), mouse=(0, 0), cheese=ABSENT, left=None, background=None):
    grid = np.zeros((1, WORLD, WORLD), dtype=bool)
    for x, y in walls:
        grid[0, x, y] = True
    facing = None if left is None else np.array([left])
    floor = None if background is None else np.array([background])
    sprites = load_sprites(folder, backgrounds=background is not None)
    return render(grid, np.array([mouse]), np.array([cheese]), sprites, facing, floor)[0]


def where(frame, colour):
    rows, columns = np.nonzero((frame == colour).all(axis=-1))
    return sorted(set(rows.tolist())), sorted(set(columns.tolist()))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sprites"))


@pytest.fixture(scope="module")
def textured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backgrounds")
    write(folder)
    return write_backgrounds(folder)


@pytest.fixture
def uncached():
    load_sprites.cache_clear()
    yield
    load_sprites.cache_clear()


def test_x_runs_right_and_y_runs_up_on_a_black_floor(plain):
    frame = draw(plain, walls=[(24, 1)], mouse=(0, 0), cheese=(1, 24))
    assert (frame.shape, frame.dtype) == ((64, 64, 3), np.uint8)
    assert where(frame, RED) == ([61, 62, 63], [0, 1, 2])
    assert where(frame, YELLOW) == ([0, 1, 2], [3, 4])
    assert where(frame, BROWN) == ([59, 60], [61, 62, 63])
    assert frame.any(axis=-1).sum() == 9 + 6 + 6


def test_easy_mode_fills_the_picture_with_15_cells(plain):
    task = maze(plain, distribution_mode="easy", walls="empty", mouse=[0, 0], cheese=[14, 14])
    (frame,) = task.start(np.arange(1), [None]).observe().observation
    assert where(frame, RED) == ([60, 61, 62, 63], [0, 1, 2, 3])
    assert where(frame, YELLOW) == ([0, 1, 2, 3], [60, 61, 62, 63])
    assert where(frame, BROWN) == ([], [])
    with pytest.raises(LesionError, match="from 3 to 15"):
        maze(plain, distribution_mode="easy", size=17)


def test_absent_cheese_is_not_drawn(plain):
    assert where(draw(plain, cheese=(-1, 3)), YELLOW) == ([], [])


def test_tiles_spill_over_their_cell_and_the_mouse_does_not(plain):
    # Cell 8 starts at pixel 20.48 and cell 17 at 43.52: within the spill of a pixel's centre.
    assert where(draw(plain, walls=[(7, 7)]), BROWN) == ([43, 44, 45], [18, 19, 20])
    assert where(draw(plain, mouse=(7, 7)), RED) == ([44, 45], [18, 19])


@pytest.mark.parametrize(
    ("wall", "cheese", "pixel", "colour"),
    [
        ((7, 0), (8, 0), (63, 20), YELLOW),
        ((8, 0), (7, 0), (63, 20), BROWN),
        ((0, 7), (0, 8), (43, 0), YELLOW),
        ((0, 8), (0, 7), (43, 0), BROWN),
        ((7, 8), (8, 7), (43, 20), YELLOW),
    ],
)
def test_a_shared_pixel_goes_to_the_right_cell_then_the_upper(plain, wall, cheese, pixel, colour):
    assert tuple(draw(plain, walls=[wall], cheese=cheese)[pixel]) == colour


def test_a_pixel_takes_the_texel_under_its_centre(tmp_path):
    ramp = [[(column, row, 1) for column in range(128)] for row in range(128)]
    frame = draw(write(tmp_path, wall=ramp), walls=[(0, 23)])
    assert frame[3, :3, 0].tolist() == [26, 74, 122]
    assert frame[3:5, 0, 1].tolist() == [47, 95]


def test_the_mouse_is_mirrored_only_when_it_faces_right(tmp_path):
    folder = write(tmp_path, mouse=[[RED, BLUE]])
    for left, red, blue in ((None, [3], [4]), (True, [3], [4]), (False, [4], [3])):
        frame = draw(folder, mouse=(1, 0), left=left)
        assert (where(frame, RED)[1], where(frame, BLUE)[1]) == (red, blue)


def test_a_translucent_mouse_blends_with_what_is_below(tmp_path):
    folder = write(tmp_path, mouse=[[(0, 0, 200, 128)]])
    assert draw(folder)[63, 0].tolist() == [0, 0, 100]
    assert draw(folder, cheese=(0, 0))[63, 0].tolist() == [127, 127, 100]


def test_a_batch_equals_its_worlds_drawn_alone(tmp_path):
    rng = np.random.default_rng(0)
    sprites = load_sprites(write(tmp_path, mouse=rng.integers(256, size=(8, 8, 4))))
    walls, left = rng.random((8, WORLD, WORLD)) < 0.5, np.arange(8) % 2 == 0
    mouse, cheese = rng.integers(WORLD, size=(2, 8, 2))
    cheese[::3] = ABSENT
    for i, frame in enumerate(render(walls, mouse, cheese, sprites, left)):
        alone = render(walls[[i]], mouse[[i]], cheese[[i]], sprites, left[[i]])
        np.testing.assert_array_equal(frame, alone[0])
    assert render(walls[:0], mouse[:0], cheese[:0], sprites).shape == (0, 64, 64, 3)


def test_bad_worlds_are_refused(plain):
    with pytest.raises(ValueError, match="mouse lies outside"):
        draw(plain, mouse=(-1, 0))
    with pytest.raises(ValueError, match="cheese lies outside"):
        draw(plain, cheese=(0, WORLD))
    cell = np.zeros((1, 2), dtype=int)
    with pytest.raises(ValueError, match=r"\(1, 15, 15\)"):
        render(np.zeros((1, 15, 15), dtype=bool), cell, cell, load_sprites(plain))


def test_package_assets_and_flat_folders_agree(tmp_path, plain):
    assets = write(tmp_path / "data" / "assets", flat=False)
    world = {"walls": [(3, 3)], "cheese": (5, 5)}
    for folder in (str(tmp_path), assets):
        np.testing.assert_array_equal(draw(folder, **world), draw(plain, **world))
    assert load_sprites(assets) is load_sprites(assets)


def test_an_installed_procgen_is_found_but_not_imported(tmp_path, monkeypatch, uncached):
    write(tmp_path / "procgen" / "data" / "assets", flat=False, mouse=[[BLUE]])
    (tmp_path / "procgen" / "__init__.py").write_text("raise RuntimeError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    assert tuple(draw(None)[63, 0]) == BLUE


def test_without_procgen_the_message_names_every_file(monkeypatch, uncached):
    monkeypatch.setitem(sys.modules, "procgen", None)
    with pytest.raises(LesionError, match="installed procgen package and found none") as error:
        load_sprites(None)
    assert all(part in str(error.value) for part in (*FILES, "`sprites`"))


def test_a_missing_sprite_is_named_with_the_folder_and_the_remedy(tmp_path):
    folder = write(tmp_path)
    (tmp_path / "cheese.png").unlink()
    with pytest.raises(LesionError) as error:
        load_sprites(folder)
    assert all(part in str(error.value) for part in (CHEESE, folder, "`sprites`"))
    assert not any(part in str(error.value) for part in (WALL, MOUSE))


def test_an_unreadable_sprite_is_named(tmp_path):
    folder = write(tmp_path)
    (tmp_path / "cheese.png").write_text("not a picture")
    with pytest.raises(LesionError, match=r"cannot read the sprite .*cheese\.png"):
        load_sprites(folder)


def test_each_world_of_a_batch_has_its_own_background_under_the_same_sprites(textured):
    rng, order = np.random.default_rng(0), np.array([3, 0, 8, 1, 5, 2, 7, 4, 6])
    worlds = (rng.random((9, WORLD, WORLD)) < 0.5, *rng.integers(WORLD, size=(2, 9, 2)))
    sprites = load_sprites(textured, backgrounds=True)
    frames, black = render(*worlds, sprites, background=order), render(*worlds, sprites)
    assert backgrounds_in(frames) == order.tolist()
    np.testing.assert_array_equal(black, render(*worlds, load_sprites(textured)))
    np.testing.assert_array_equal(frames * (frames[..., :1] > 0), black)


def test_a_background_is_stretched_over_the_world_and_a_tie_takes_the_earlier_texel(tmp_path):
    write(tmp_path, flat=False)
    ramp = [[(column, row, 1) for column in range(256)] for row in range(256)]
    frame = draw(write_backgrounds(tmp_path, flat=False, first=ramp), background=0)
    assert frame[0, :, 0].tolist() == frame[:, 63, 1].tolist() == list(range(1, 256, 4))


def test_translucent_sprites_blend_with_the_background(tmp_path):
    write(tmp_path, cheese=[[(200, 0, 0, 128)]], mouse=[[(0, 0, 200, 128)]])
    frame = draw(write_backgrounds(tmp_path), cheese=(24, 24), background=2)
    assert (frame[0, 63].tolist(), frame[63, 0].tolist()) == ([100, 51, 0], [0, 51, 100])


def test_bad_backgrounds_are_refused(textured, tmp_path):
    for index in (-1, 9, 0.5):
        with pytest.raises(ValueError, match="index from 0 to 8"):
            draw(textured, background=index)
    worlds = (np.zeros((2, WORLD, WORLD), dtype=bool), *np.zeros((2, 2, 2), dtype=int))
    with pytest.raises(ValueError, match=r"\(1,\), not \(2,\)"):
        render(*worlds, load_sprites(textured, backgrounds=True), background=np.array([0]))
    with pytest.raises(ValueError, match="backgrounds=True"):
        render(*worlds, load_sprites(textured), background=np.array([0, 0]))
    write(tmp_path)
    with pytest.raises(LesionError, match=r"floortiles\.png is 2×1, not square"):
        draw(write_backgrounds(tmp_path, first=[[RED, BLUE]]), background=0)


def test_a_maze_keeps_its_background_whatever_is_in_it_or_beside_it(textured):
    task, seeds, left = maze(textured, backgrounds=True), np.arange(64), np.ones(64, bool)
    batch = task.start(seeds, [None] * 64)
    first, start = backgrounds_in(batch.observe().observation), batch.scenes
    assert set(first) == set(range(9))
    for action in (7, 5, 1, 3):
        batch.step(np.full(64, action), left)
        assert backgrounds_in(batch.observe().observation) == first
    moved = replace(start, mouse=start.cheese, cheese=start.mouse)
    for scenes in (start.without_cheese(), moved):
        assert backgrounds_in(task.draw(scenes, left)) == first
    assert backgrounds_in(task.draw(start.take(np.array([9, 2])), left[:2])) == [first[9], first[2]]


def test_the_floor_is_black_unless_the_task_asks_for_backgrounds(textured):
    frames = maze(textured).start(np.arange(4), [None] * 4).observe().observation
    assert set(map(tuple, frames.reshape(-1, 3).tolist())) == {(0, 0, 0), BROWN, YELLOW, RED}


def test_the_backgrounds_option_needs_procgens_pixels_and_names_missing_pictures(tmp_path):
    folder = write(tmp_path)
    with pytest.raises(LesionError, match=r"backgrounds.* needs the option pixels: procgen"):
        maze(folder, pixels="planes", backgrounds=True)
    write_backgrounds(tmp_path)
    (tmp_path / "backgrounddetailed4.png").unlink()
    with pytest.raises(LesionError) as error:
        maze(folder, backgrounds=True)
    assert [name for name in (*FILES, *BACKGROUNDS) if name in str(error.value)] == [BACKGROUNDS[4]]
