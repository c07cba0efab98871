"""Rigid transforms and primitive meshes. Lengths are metres, angles radians."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

Vector = Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3)
    triangles: np.ndarray  # (m, 3) indices


def transform(position: Vector = (0, 0, 0), rotation: np.ndarray | None = None) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = position
    if rotation is not None:
        matrix[:3, :3] = rotation
    return matrix


def euler(axes: str, *angles: float) -> np.ndarray:
    return Rotation.from_euler(axes, angles if len(angles) > 1 else angles[0]).as_matrix()


def scaling(factors: Vector) -> np.ndarray:
    return np.diag([*factors, 1.0])


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def look_at(eye: Vector, target: Vector, up: Vector) -> np.ndarray:
    """The pose of something at `eye` whose -z axis points at `target`."""
    back = unit(np.subtract(eye, target))
    right = unit(np.cross(up, back))
    return transform(eye, np.stack([right, np.cross(back, right), back], axis=1))


def surface(grid: np.ndarray) -> Mesh:
    """Triangulate a (rings, around, 3) grid of points that closes around."""
    rings, around, _ = grid.shape
    index = np.arange(rings * around).reshape(rings, around)
    following = np.roll(index, -1, axis=1)
    corners = index[:-1], following[:-1], index[1:], following[:-1], following[1:], index[1:]
    sideways = np.roll(grid, -1, axis=1) - np.roll(grid, 1, axis=1)
    normals = unit(np.cross(unit(sideways), unit(np.gradient(grid, axis=0))))
    return Mesh(grid.reshape(-1, 3), normals.reshape(-1, 3), np.stack(corners, -1).reshape(-1, 3))


_AROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_ARC = np.linspace(-np.pi / 2 + 0.02, np.pi / 2 - 0.02, 9)
_FLAT_ENDS = [(-1, 0.01), (-1, 0.9), (-0.99, 0.97), (-0.95, 1), (0.95, 1), (0.99, 0.97), (1, 0.9), (1, 0.01)]
# Each shape is a profile of (x, radius) pairs, turned about the x axis.
_PROFILES = {
    "ball": list(zip(np.sin(_ARC), np.cos(_ARC), strict=True)),
    "cylinder": _FLAT_ENDS,
    "box": _FLAT_ENDS,
    "cup": [(-1, 0.01), (-1, 0.72), (-0.95, 0.76), (0.95, 1), (1, 0.98), (0.95, 0.93), (-0.9, 0.7), (-0.9, 0.01)],
    "bowl": [(-1, 0.01), (-1, 0.45), (-0.4, 0.78), (0.9, 1), (1, 0.98), (-0.3, 0.74), (-0.85, 0.42), (-0.85, 0.01)],
    "cone": [(-1, 0.01), (-1, 0.95), (-0.95, 1), (-0.3, 0.8), (0.3, 0.4), (1, 0.35), (1, 0.01)],
    "ring": [(np.sin(a), 0.85 + 0.15 * np.cos(a)) for a in np.linspace(0, 2 * np.pi, 8)],
}


@cache
def primitive(shape: str) -> Mesh:
    """A shape that fills the cube from -1 to 1."""
    x, radius = np.array(_PROFILES[shape]).T[:, :, None]
    y, z = np.cos(_AROUND), np.sin(_AROUND)
    if shape == "box":
        y, z = (np.sign(c) * np.abs(c.round(6)) ** 0.08 for c in (y, z))
    return surface(np.stack(np.broadcast_arrays(x, radius * y, radius * z), axis=-1))


def signed_distance(shape: str, half_size: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Distance to a scaled primitive, negative inside. Hollow shapes count as solid cylinders."""
    if shape == "ball":
        return (np.linalg.norm(points / half_size, axis=-1) - 1) * half_size.min()
    if shape == "box":
        beyond = np.abs(points) - half_size
    else:
        radial = (np.linalg.norm(points[..., 1:] / half_size[1:], axis=-1) - 1) * half_size[1:].min()
        beyond = np.stack([np.abs(points[..., 0]) - half_size[0], radial], axis=-1)
    return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0)
