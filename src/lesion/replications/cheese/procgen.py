"""Draw mazes as Procgen's `maze` game does, pixel for pixel, with the user's copy of its sprites.

benchmarks/check_procgen.py loads this file alone under Python 3.10, so keep it self-contained.
"""

import importlib.util
import itertools
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from lesion import LesionError

WORLDS = {"easy": 15, "hard": 25}  # cells along a side, by Procgen's distribution_mode
SIZE = 64  # pixels along a side

_FILES = (
    Path("kenney/Ground/Sand/sandCenter.png"),
    Path("misc_assets/cheese.png"),
    Path("kenney/Enemies/mouse_move.png"),
)
# In the order of Procgen's background index.
BACKGROUNDS = tuple(
    Path(f"topdown_backgrounds/{name}.png")
    for name in ("floortiles", *(f"backgrounddetailed{number}" for number in range(1, 9)))
)
_REMEDY = (
    "Set the task option `sprites` to a Procgen package folder, its data/assets folder or a "
    "flat folder with the files. The procgen wheel holds them: unzip it if it does not install."
)
_FLOOR, _WALL, _CHEESE = _KINDS = range(3)
# Walls and cheese spill this share of a cell over each edge, so some pixels lie under two cells.
_SPILL = 0.02
_ONE = 1 << 16  # in 16.16 fixed point


@dataclass(frozen=True, eq=False)
class Sprites:
    """The sprites, sampled once for every place where they can appear."""

    # [floor, 81, row, column, RGB]: a pixel's colour for each filling of the 2×2 cells that may
    # cover it. Floor 0 is black, and the backgrounds follow if they were loaded.
    tiles: np.ndarray
    # [facing left, x, y, row, column, premultiplied RGBA], transparent beyond its own pixels.
    mouse: np.ndarray

    @property
    def world(self) -> int:
        return self.mouse.shape[1]


@cache
def load_sprites(folder: str | None, backgrounds: bool = False, mode: str = "hard") -> Sprites:
    """Read the sprites, and if asked the backgrounds, from `folder` or an installed Procgen."""
    paths = _find_files(folder, _FILES + BACKGROUNDS if backgrounds else _FILES)
    wall, cheese, mouse = map(_read, paths[: len(_FILES)])
    world = WORLDS[mode]
    floors = [np.zeros((SIZE, SIZE, 3), dtype=np.uint8)]
    floors += [_floor(path, world) for path in paths[len(_FILES) :]]
    return Sprites(_tile_table(wall, cheese, np.array(floors), world), _mouse_table(mouse, world))


def render(
    walls: np.ndarray,
    mouse: np.ndarray,
    cheese: np.ndarray,
    sprites: Sprites,
    facing_left: np.ndarray | None = None,
    background: np.ndarray | None = None,
) -> np.ndarray:
    """Draw a batch of worlds as uint8 [batch, 64, 64, 3].

    `walls` is bool [batch, x, y] of the whole world, with y = 0 at the bottom. `mouse` and `cheese`
    are [batch, 2] as (x, y); a cheese with x < 0 is absent. `facing_left` is bool [batch]. None
    means left, as at the start of a level: a move to the right is what mirrors the sprite.
    `background` is int [batch], an index into `BACKGROUNDS`. None means a black floor.
    """
    if facing_left is None:
        facing_left = np.ones(len(walls), dtype=bool)
    _check(walls, mouse, cheese, facing_left, sprites.world)
    floors = _floors(background, len(walls), sprites)
    kinds = np.where(walls, np.uint8(_WALL), np.uint8(_FLOOR))
    with_cheese = np.flatnonzero(cheese[:, 0] >= 0)
    kinds[with_cheese, cheese[with_cheese, 0], cheese[with_cheese, 1]] = _CHEESE
    frames = _draw_tiles(kinds, floors, sprites.tiles)
    patches = sprites.mouse[facing_left.astype(int), mouse[:, 0], mouse[:, 1]]
    _draw_mouse(frames, mouse, patches, sprites.world)
    return frames


def _check(
    walls: np.ndarray, mouse: np.ndarray, cheese: np.ndarray, left: np.ndarray, world: int
) -> None:
    """Refuse what NumPy would wrap round or broadcast into a plausible wrong picture."""
    batch = len(walls)
    shapes = (walls.shape, mouse.shape, cheese.shape, left.shape)
    expected = ((batch, world, world), (batch, 2), (batch, 2), (batch,))
    if shapes != expected:
        raise ValueError(f"walls, mouse, cheese and facing_left are {shapes}, not {expected}")
    for name, cells in (("mouse", mouse), ("cheese", cheese[cheese[:, 0] >= 0])):
        if ((cells < 0) | (cells >= world)).any():
            raise ValueError(f"a {name} lies outside the {world}×{world} world")


def _floors(background: np.ndarray | None, batch: int, sprites: Sprites) -> np.ndarray:
    """Each world's floor in `Sprites.tiles`."""
    if background is None:
        return np.zeros(batch, dtype=np.intp)
    if len(sprites.tiles) == 1:
        raise ValueError("a background needs load_sprites(folder, backgrounds=True)")
    if background.shape != (batch,):
        raise ValueError(f"background is {background.shape}, not {(batch,)}")
    if not np.isin(background, range(len(BACKGROUNDS))).all():
        raise ValueError(f"a background is not an index from 0 to {len(BACKGROUNDS) - 1}")
    return background.astype(np.intp) + 1


def _draw_tiles(kinds: np.ndarray, floors: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Look each pixel up by its floor and its four cells' base-3 code, in `_tile_table`'s order."""
    world = kinds.shape[1]
    columns, rows = _covering(world, vertical=False), _covering(world, vertical=True)
    pairs = (3 * kinds[:, :, rows[0]] + kinds[:, :, rows[1]]).transpose(0, 2, 1)
    codes = 9 * pairs[:, :, columns[0]] + pairs[:, :, columns[1]]
    index = codes.astype(np.intp, order="C")
    if floors.any():
        index += table.shape[1] * floors[:, None, None]
    index *= SIZE * SIZE
    index += np.arange(SIZE * SIZE).reshape(SIZE, SIZE)
    return table.reshape(-1, 3).take(index, axis=0)


def _draw_mouse(frames: np.ndarray, mouse: np.ndarray, patches: np.ndarray, world: int) -> None:
    """Blend each mouse's patch of pixels into its frame, in place."""
    frame, down, across = np.nonzero(patches[..., 3])
    rows = _mouse_starts(world, vertical=True)[mouse[frame, 1]] + down
    columns = _mouse_starts(world, vertical=False)[mouse[frame, 0]] + across
    frames[frame, rows, columns] = _blend_over(
        patches[frame, down, across], frames[frame, rows, columns]
    )


def _span(
    world: int, cell: int, spill: float, vertical: bool, cells: int = 1
) -> tuple[range, float, float]:
    """The pixels that so many `cells` cover along one axis, from that one, and their exact start
    and length in pixels."""
    # Procgen lays cells out in single precision, which decides the texel at a few near ties. Its
    # view of 15 cells is so a little narrower than 15, and is centred.
    unit, edge = np.float32(SIZE / world), np.float32(spill)
    view = np.float32(SIZE / float(unit))
    offset = unit * np.float32((world - float(view)) / 2)
    if vertical:
        start = float((view - np.float32(cell + cells) - edge) * unit + offset)
    else:
        start = float((np.float32(cell) - edge) * unit - offset)
    length = float((np.float32(cells) + (edge + edge)) * unit)
    first, end = math.floor(start + 0.5), math.floor(start + length + 0.5)
    return range(first, end), start, length


def _texels(pixels: range, start: float, length: float, size: int) -> np.ndarray:
    """The texel under the centre of each of a span's pixels, stepping in 16.16 fixed point."""
    step = int(_ONE * size / length)
    first = math.ceil((pixels.start + 0.5 - start) * step) - 1
    return (first + step * np.arange(len(pixels))) // _ONE


def _sample(sprite: np.ndarray, world: int, x: int, y: int, spill: float) -> np.ndarray:
    """The sprite scaled to the pixels of the cell (x, y), with `spill` over each edge."""
    height, width = sprite.shape[:2]
    rows, columns = (
        _texels(*_span(world, y, spill, vertical=True), height),
        _texels(*_span(world, x, spill, vertical=False), width),
    )
    return sprite[np.ix_(rows, columns)]


def _floor(path: Path, world: int) -> np.ndarray:
    """[64, 64, RGB]: a background stretched over the world."""
    picture = _read(path)
    height, width = picture.shape[:2]
    # Procgen would slide any other shape sideways by a random amount; its own are all square.
    if height != width:
        raise LesionError(f"the background {path} is {width}×{height}, not square. {_REMEDY}")
    rows, columns = (
        _texels(*_span(world, 0, 0, vertical, cells=world), width) for vertical in (True, False)
    )
    return picture[np.ix_(rows, columns)][..., :3]


@cache
def _covering(world: int, vertical: bool) -> np.ndarray:
    """[2, 64]: the lowest and the highest cell over each pixel; mostly they are the same."""
    spans = [_span(world, cell, _SPILL, vertical)[0] for cell in range(world)]
    cells = [[cell for cell in range(world) if pixel in spans[cell]] for pixel in range(SIZE)]
    return np.array([(over[0], over[-1]) for over in cells]).T


@cache
def _mouse_starts(world: int, vertical: bool) -> np.ndarray:
    """The first pixel of each cell along one axis."""
    return np.array([_span(world, cell, 0, vertical)[0].start for cell in range(world)])


def _layers(sprite: np.ndarray, world: int) -> np.ndarray:
    """[4, 64, 64, RGBA]: what the sprite puts on each pixel from each of its 2×2 cells."""
    layers = np.zeros((2, 2, SIZE, SIZE, 4), dtype=np.uint8)
    for x, y in itertools.product(range(world), repeat=2):
        rows, columns = np.ix_(
            _span(world, y, _SPILL, vertical=True)[0], _span(world, x, _SPILL, vertical=False)[0]
        )
        later_x = (_covering(world, vertical=False)[0, columns] != x).astype(int)
        later_y = (_covering(world, vertical=True)[0, rows] != y).astype(int)
        layers[later_x, later_y, rows, columns] = _sample(sprite, world, x, y, _SPILL)
    return layers.reshape(4, SIZE, SIZE, 4)


def _tile_table(wall: np.ndarray, cheese: np.ndarray, floors: np.ndarray, world: int) -> np.ndarray:
    """Paint every filling of 2×2 cells on each floor in Procgen's order: by x, then upwards."""
    layers = {_WALL: _layers(wall, world), _CHEESE: _layers(cheese, world)}
    table = floors[:, None].repeat(len(_KINDS) ** 4, axis=1)
    for code, filling in enumerate(itertools.product(_KINDS, repeat=4)):
        for place, kind in enumerate(filling):
            if kind != _FLOOR:
                table[:, code] = _blend_over(layers[kind][place], table[:, code])
    return table


def _mouse_table(facing_left: np.ndarray, world: int) -> np.ndarray:
    """Build `Sprites.mouse` from the sprite that faces left."""
    widest = math.ceil(SIZE / world)  # the most pixels across a cell
    table = np.zeros((2, world, world, widest, widest, 4), dtype=np.uint8)
    for left, sprite in enumerate((facing_left[:, ::-1], facing_left)):
        for x, y in itertools.product(range(world), repeat=2):
            patch = _sample(sprite, world, x, y, 0)
            table[left, x, y, : patch.shape[0], : patch.shape[1]] = patch
    return table


def _scale(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """colour × alpha / 255 by shifts, as Procgen's painter rounds it."""
    product = colour.astype(np.uint16) * alpha
    return ((product + (product >> 8) + 128) >> 8).astype(np.uint8)


def _blend_over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top[..., :3] + _scale(bottom, 255 - top[..., 3:])


def _read(path: Path) -> np.ndarray:
    """A sprite as premultiplied RGBA."""
    try:
        with Image.open(path) as image:
            pixels = np.array(image.convert("RGBA"))
    except OSError as error:
        raise LesionError(f"cannot read the sprite {path}: {error}. {_REMEDY}") from error
    pixels[..., :3] = _scale(pixels[..., :3], pixels[..., 3:])
    return pixels


def _find_files(folder: str | None, files: tuple[Path, ...]) -> list[Path]:
    root = _installed_folder(files) if folder is None else Path(folder).expanduser()
    found, missing = [], []
    for file in files:
        places = (root / "data" / "assets" / file, root / file, root / file.name)
        if path := next((place for place in places if place.is_file()), None):
            found.append(path)
        else:
            missing.append(file)
    if missing:
        where = f"looked in {root.absolute()} and its data/assets, and in the first by name alone"
        raise _missing_error(missing, where)
    return found


def _installed_folder(files: tuple[Path, ...]) -> Path:
    # Importing Procgen would import gym and load a native library; only its files are needed.
    spec = importlib.util.find_spec("procgen")
    if spec is None or not spec.submodule_search_locations:
        raise _missing_error(list(files), "looked for an installed procgen package and found none")
    return Path(next(iter(spec.submodule_search_locations)))


def _missing_error(files: list[Path], where: str) -> LesionError:
    names = ", ".join(file.as_posix() for file in files)
    return LesionError(f"missing Procgen sprites: {names} ({where}). {_REMEDY}")
