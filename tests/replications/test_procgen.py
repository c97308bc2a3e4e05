import sys

import numpy as np
import pytest
from PIL import Image

from lesion.errors import LesionError
from lesion.replications.cheese.procgen import WORLD, load_sprites, render

WALL, CHEESE, MOUSE = FILES = (
    "kenney/Ground/Sand/sandCenter.png",
    "misc_assets/cheese.png",
    "kenney/Enemies/mouse_move.png",
)
BROWN, YELLOW, RED, BLUE = (150, 100, 50), (255, 255, 0), (255, 0, 0), (0, 0, 255)
ABSENT = (-1, -1)


def write(folder, flat=True, wall=((BROWN,),), cheese=((YELLOW,),), mouse=((RED,),)):
    for name, pixels in zip(FILES, (wall, cheese, mouse), strict=True):
        path = folder / (name.split("/")[-1] if flat else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.array(pixels, dtype=np.uint8)).save(path)
    return str(folder)


def draw(folder, walls=(), mouse=(0, 0), cheese=ABSENT, left=None):
    grid = np.zeros((1, WORLD, WORLD), dtype=bool)
    for x, y in walls:
        grid[0, x, y] = True
    facing = None if left is None else np.array([left])
    return render(grid, np.array([mouse]), np.array([cheese]), load_sprites(folder), facing)[0]


def where(frame, colour):
    rows, columns = np.nonzero((frame == colour).all(axis=-1))
    return sorted(set(rows.tolist())), sorted(set(columns.tolist()))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sprites"))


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
