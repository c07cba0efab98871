"""A right hand and forearm, skinned in numpy.

The hand's frame has its origin at the wrist, x towards the little finger, y out of the back of the
hand and z up the arm. A pose is a (5, 4) array: for each digit, thumb first, its sideways spread
and the flexion of its three joints.
"""

import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs
import pygltflib

from tools.simulator.geometry import Mesh, moved, surface, unit

ASSET_PACKAGE = "@webxr-input-profiles/assets@1.0.20"  # MIT, copyright 2019 Amazon
ASSET_PATH = platformdirs.user_cache_path("wearcam") / "right.glb"
FOREARM_LENGTH_M = 0.27
_FOREARM_BONE = 25
_CHAINS = [["thumb-metacarpal", "thumb-phalanx-proximal", "thumb-phalanx-distal", "thumb-tip"]] + [
    [f"{finger}-finger-{joint}" for joint in ("phalanx-proximal", "phalanx-intermediate", "phalanx-distal", "tip")]
    for finger in ("index", "middle", "ring", "pinky")
]


def fetch_asset() -> None:
    """Download the rigged hand from npm into the user's cache."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", ASSET_PACKAGE], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).iterdir())) as package:
            member = package.extractfile("package/dist/profiles/generic-hand/right.glb")
            assert member is not None
            ASSET_PATH.parent.mkdir(parents=True, exist_ok=True)
            ASSET_PATH.write_bytes(member.read())


def _turn(axis: int, angles: np.ndarray) -> np.ndarray:
    """(..., 4, 4) rotations about one axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrices = np.tile(np.eye(4), (*np.shape(angles), 1, 1))
    matrices[..., first, first] = matrices[..., second, second] = np.cos(angles)
    matrices[..., second, first] = np.sin(angles)
    matrices[..., first, second] = -np.sin(angles)
    return matrices


def tube(stations_m: np.ndarray, radii_m: np.ndarray) -> Mesh:
    """A limb along z, wider than it is thick. `radii_m` is (stations, 1), or (stations, 14) for folds."""
    around = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    x, y = radii_m * np.cos(around), 0.76 * radii_m * np.sin(around)
    return surface(np.stack(np.broadcast_arrays(x, y, stations_m[:, None]), axis=-1))


def forearm_radius_m(stations_m: np.ndarray) -> np.ndarray:
    return np.interp(stations_m, [-0.012, 0.012, 0.05, 0.19, 0.3], [0.02, 0.028, 0.029, 0.043, 0.043])


class HandRig:
    def __init__(self) -> None:
        if not ASSET_PATH.exists():
            fetch_asset()
        gltf = pygltflib.GLTF2().load(ASSET_PATH)

        def read(accessor_index: int, dtype: str, width: int) -> np.ndarray:
            accessor = gltf.accessors[accessor_index]
            offset = gltf.bufferViews[accessor.bufferView].byteOffset + accessor.byteOffset
            return np.frombuffer(gltf.binary_blob(), dtype, accessor.count * width, offset).reshape(-1, width)

        skin, part = gltf.skins[0], gltf.meshes[0].primitives[0]
        names = [gltf.nodes[joint].name for joint in skin.joints]
        unbind = read(skin.inverseBindMatrices, "f4", 16).reshape(-1, 4, 4).transpose(0, 2, 1)
        to_wrist = unbind[names.index("wrist")]
        self._rest = to_wrist @ np.linalg.inv(unbind)
        self._unrest = np.linalg.inv(self._rest)
        self._chains = np.array([[names.index(name) for name in chain] for chain in _CHAINS])
        self._links = self._unrest[self._chains[:, :-1]] @ self._rest[self._chains[:, 1:]]

        vertices = moved(to_wrist, read(part.attributes.POSITION, "f4", 3))
        normals = read(part.attributes.NORMAL, "f4", 3) @ to_wrist[:3, :3].T
        stations = np.linspace(-0.012, FOREARM_LENGTH_M + 0.02, 13)
        forearm = tube(stations, forearm_radius_m(stations)[:, None])
        self.rest_mesh = Mesh(
            np.concatenate([vertices, forearm.vertices]),
            np.concatenate([normals, forearm.normals]),
            np.concatenate([read(part.indices, "u2", 1).reshape(-1, 3), forearm.triangles + len(vertices)]),
        )
        weights = np.zeros((len(self.rest_mesh.vertices), _FOREARM_BONE + 1), np.float32)
        bones, shares = read(part.attributes.JOINTS_0, "u1", 4), read(part.attributes.WEIGHTS_0, "f4", 4)
        np.add.at(weights, (np.arange(len(vertices))[:, None], bones), shares)
        weights[len(vertices) :, names.index("wrist")] = 1
        on_forearm = np.clip((self.rest_mesh.vertices[:, 2] + 0.015) / 0.035, 0, 1)
        weights *= 1 - on_forearm[:, None]
        weights[:, _FOREARM_BONE] = on_forearm
        self._weights = weights
        self.markings = self._markings()

    def _markings(self) -> np.ndarray:
        """Per vertex: how much of a crease, a nail and the palm it is."""
        vertices, normals = self.rest_mesh.vertices, self.rest_mesh.normals
        joints = self._rest[self._chains]
        offsets = vertices[:, None, None] - joints[..., :3, 3]
        near = np.linalg.norm(offsets, axis=-1) < 0.015
        along = np.einsum("vdjk,djk->vdj", offsets, joints[..., :3, 2])
        crease = (near * np.exp(-((along / 0.003) ** 2)))[..., :3].max(axis=(1, 2))
        nail = (near[..., 3] & (normals @ joints[:, 3, :3, 1].T > 0.55) & (along[..., 3] < 0.007)).any(axis=1)
        return np.stack([crease, nail, np.clip(0.4 - normals[:, 1], 0, 1)], axis=1)

    def digit_frames(self, digit: int, angles: np.ndarray) -> np.ndarray:
        """The (..., 4, 4, 4) frames of a digit's three joints and tip, for (..., 4) angles."""
        frames = [self._rest[self._chains[digit, 0]] @ _turn(1, angles[..., 0])]
        for joint in range(3):
            frames[-1] = frames[-1] @ _turn(0, -angles[..., joint + 1])
            frames.append(frames[-1] @ self._links[digit, joint])
        return np.stack(frames, axis=-3)

    def posed(self, pose: np.ndarray, forearm: np.ndarray, plumpness_m: float) -> Mesh:
        """The mesh in the hand's frame, given the forearm's frame in it."""
        bones = np.tile(np.eye(4, dtype=np.float32), (_FOREARM_BONE + 1, 1, 1))
        for digit, chain in enumerate(self._chains):
            bones[chain] = self.digit_frames(digit, pose[digit]) @ self._unrest[chain]
        bones[_FOREARM_BONE] = forearm
        blended = (self._weights @ bones.reshape(-1, 16)).reshape(-1, 4, 4)
        rest = self.rest_mesh
        vertices = np.einsum("vij,vj->vi", blended[:, :3, :3], rest.vertices + plumpness_m * rest.normals)
        normals = np.einsum("vij,vj->vi", blended[:, :3, :3], rest.normals)
        return Mesh(vertices + blended[:, :3, 3], unit(normals), rest.triangles)


@cache
def hand_rig() -> HandRig:
    return HandRig()
