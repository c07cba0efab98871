"""Draws meshes off screen with OpenGL, giving a picture and a label for each pixel."""

from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

from tools.simulator.geometry import Mesh, look_at
from tools.simulator.materials import TEXTURE_PX, Material

_SHADOW_PX = 256
_SHADOW_REACH_M = 0.55
_NEAR_M, _FAR_M = 0.008, 12.0
_SHADERS = Path(__file__).with_name("shaders")


@dataclass(frozen=True)
class Drawable:
    mesh: Mesh
    matrix: np.ndarray
    material: Material
    label: int = 0
    casts_shadow: bool = True
    # For a skinned mesh: (n, 3) rest positions and (n, 3) crease, nail and palm weights.
    skin: np.ndarray | None = None
    forearm_material: Material | None = None
    heat_c: tuple[float, float, float] = (0, 0, 0)  # its own, a forearm's, and how much colder fingertips are
    warm_spot: tuple[float, float, float, float] = (0, 0, 0, 0)  # where a hand was, and the kelvins that it left


@dataclass(frozen=True)
class Light:
    direction: np.ndarray  # towards the light
    strength: float
    ambient: float
    softness: float


@dataclass(frozen=True)
class Camera:
    pose: np.ndarray
    half_view_tan: float  # horizontal
    size_px: tuple[int, int]

    @property
    def projection(self) -> np.ndarray:
        near_m, far_m = _NEAR_M, _FAR_M
        width, height = self.size_px
        # y is negated so that rows are read back from the top.
        matrix = np.diag([1 / self.half_view_tan, -width / height / self.half_view_tan, 0, 0])
        matrix[2, 2:] = (far_m + near_m) / (near_m - far_m), 2 * far_m * near_m / (near_m - far_m)
        matrix[3, 2] = -1
        return matrix @ np.linalg.inv(self.pose)


def _columns(matrix: np.ndarray) -> bytes:
    return matrix.T.astype("f4").tobytes()


class Renderer:
    def __init__(self, textures: list[np.ndarray]) -> None:
        self._gl = gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        vertex = (_SHADERS / "mesh.vert").read_text()
        self._shading = gl.program(vertex, (_SHADERS / "mesh.frag").read_text())
        self._depth_only = gl.program(vertex, "#version 330\nvoid main() {}")
        self._textures = [gl.texture((TEXTURE_PX, TEXTURE_PX), 3, texture.tobytes()) for texture in textures]
        self._shadow_map = gl.depth_texture((_SHADOW_PX, _SHADOW_PX))
        self._shadow_target = gl.framebuffer(depth_attachment=self._shadow_map)
        self._targets: dict[tuple[int, int], moderngl.Framebuffer] = {}
        self._arrays: dict[tuple[int, int], tuple[moderngl.Buffer, dict[int, moderngl.VertexArray]]] = {}
        gl.enable(moderngl.DEPTH_TEST | moderngl.BLEND)

    def close(self) -> None:
        self._gl.release()

    def _draw(self, item: Drawable, program: moderngl.Program) -> None:
        mesh = item.mesh
        skin = np.zeros((len(mesh.vertices), 6)) if item.skin is None else item.skin
        data = np.concatenate([mesh.vertices, mesh.normals, skin], axis=1, dtype="f4")
        key = len(data), hash(mesh.triangles.tobytes())
        if key not in self._arrays:
            buffer, indices = self._gl.buffer(data, dynamic=True), self._gl.buffer(mesh.triangles.astype("i4"))
            self._arrays[key] = (
                buffer,
                {
                    self._shading.glo: self._gl.vertex_array(
                        self._shading, [(buffer, "3f 3f 3f 3f", "position", "normal", "rest", "markings")], indices
                    ),
                    self._depth_only.glo: self._gl.vertex_array(
                        self._depth_only, [(buffer, "3f 36x", "position")], indices
                    ),
                },
            )
        buffer, arrays = self._arrays[key]
        buffer.write(data)
        self._set(program, model=item.matrix)
        arrays[program.glo].render()

    @staticmethod
    def _set(program: moderngl.Program, **uniforms: object) -> None:
        for name, value in uniforms.items():
            if isinstance(value, np.ndarray):
                program[name].write(_columns(value))  # type: ignore[union-attr]
            else:
                program[name] = value

    def illuminate(self, items: list[Drawable], light: Light) -> None:
        """Cast the shadows that later calls of `render` show."""
        to_light = np.diag([1 / _SHADOW_REACH_M, 1 / _SHADOW_REACH_M, -1, 1]) @ np.linalg.inv(
            look_at((0, -0.05, 0.1), np.array([0, -0.05, 0.1]) - light.direction, (0.1, 1, 0))
        )
        self._shadow_target.use()
        self._shadow_target.clear()
        self._set(self._depth_only, projection=to_light)
        for item in items:
            if item.casts_shadow and item.material.opacity == 1:
                self._draw(item, self._depth_only)
        self._shadow_map.use(1)
        self._set(
            self._shading,
            to_light=to_light,
            shadow_map=1,
            light_direction=light.direction,
            light=(light.strength, light.ambient, light.softness / _SHADOW_PX),
        )

    def render(self, items: list[Drawable], camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """The BGR picture and its labels."""
        size = camera.size_px
        if size not in self._targets:
            layers = [self._gl.renderbuffer(size), self._gl.renderbuffer(size)]
            self._targets[size] = self._gl.framebuffer(layers, self._gl.depth_renderbuffer(size))
        target = self._targets[size]
        target.use()
        target.clear()
        self._set(self._shading, projection=camera.projection, eye=camera.pose[:3, 3])
        for item in sorted(items, key=lambda item: item.material.opacity < 1):
            material = item.material
            self._textures[material.texture].use(0)
            self._set(
                self._shading,
                normal_matrix=np.linalg.inv(item.matrix[:3, :3]).T,
                colour=material.colour,
                forearm_colour=(item.forearm_material or material).colour,
                finish=(material.texture_share, material.repeats_per_m, material.gloss, material.opacity),
                label=item.label,
                heat=item.heat_c,
                warm_spot=item.warm_spot,
                skinned=item.skin is not None,
            )
            self._draw(item, self._shading)
        return np.ascontiguousarray(self._layer(size, 0)[..., :3]), self._layer(size, 1)[..., 0].copy()

    def _layer(self, size_px: tuple[int, int], index: int) -> np.ndarray:
        pixels = self._targets[size_px].read(components=4, attachment=index)
        return np.frombuffer(pixels, np.uint8).reshape(*size_px[::-1], 4)

    def temperatures_c(self, size_px: tuple[int, int]) -> np.ndarray:
        """Of the last picture of this size."""
        return self._layer(size_px, 1)[..., 1:3] @ np.array([1, 1 / 255], np.float32)

    def depths_m(self, size_px: tuple[int, int]) -> np.ndarray:
        """Of the last picture of this size."""
        stored = np.frombuffer(self._targets[size_px].read(components=1, attachment=-1, dtype="f4"), "f4")
        return (_FAR_M * _NEAR_M / (_FAR_M - stored.astype(float) * (_FAR_M - _NEAR_M))).reshape(size_px[::-1])
