"""Random changes that keep a picture's labels true, so that colour, light and framing are no shortcut."""

from functools import cache

import cv2
import numpy as np


def warp(
    rng: np.random.Generator,
    picture: np.ndarray,
    mask: np.ndarray,
    size_px: tuple[int, int],
    zoom: float,
    turn_deg: float,
    shift: float,
    border: int = cv2.BORDER_REPLICATE,
) -> tuple[np.ndarray, np.ndarray]:
    """Stretch to `size_px`, zoomed and turned about the centre, and moved by up to `shift` of the size."""
    source, size = np.array(picture.shape[1::-1]), np.array(size_px)
    linear = (
        np.diag(size / source * zoom * np.exp(rng.normal(0, 0.08, 2)))
        @ cv2.getRotationMatrix2D((0, 0), turn_deg, 1)[:, :2]
    )
    matrix = np.column_stack([linear, size * (0.5 + rng.uniform(-shift, shift, 2)) - linear @ source / 2])
    return (
        cv2.warpAffine(picture, matrix, size_px, borderMode=border),
        cv2.warpAffine(mask, matrix, size_px, flags=cv2.INTER_NEAREST, borderMode=border),
    )


def backdrop(rng: np.random.Generator, photos: list[np.ndarray], size_px: tuple[int, int]) -> np.ndarray:
    photo = photos[rng.integers(len(photos))]
    turn_deg = rng.uniform(-180, 180)
    piece = warp(rng, photo, photo[..., 0], size_px, rng.uniform(0.6, 1.5), turn_deg, 0.2, cv2.BORDER_REFLECT)[0]
    # Much of what a wrist sees is plain floor and wall.
    contrast = rng.uniform(0.1, 0.7) if rng.random() < 0.3 else 1
    return cv2.convertScaleAbs(piece, alpha=contrast, beta=(1 - contrast) * rng.uniform(90, 220))


def tint(rng: np.random.Generator, picture: np.ndarray, strength: float) -> np.ndarray:
    saturation = rng.uniform(1 - 0.55 * strength, 1 + 0.35 * strength)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.025 * strength, (3, 3))
    warmth = rng.normal(0, 0.13 * strength)
    gains = np.exp(np.array([-warmth, 0, warmth]) + rng.normal(-0.1, 0.3) * strength)
    return cv2.transform(picture, gains[:, None] * mixing)


def paste(
    rng: np.random.Generator, picture: np.ndarray, keep: np.ndarray, background: np.ndarray, shade: float = 1
) -> np.ndarray:
    """Put the kept pixels on another background, lit differently."""
    alpha = cv2.blur(keep.astype(np.float32), (2, 2))
    return cv2.blendLinear(
        cv2.convertScaleAbs(tint(rng, picture, 0.5), alpha=shade), tint(rng, background, 0.8), alpha, 1 - alpha
    )


def motion_blur(rng: np.random.Generator, picture: np.ndarray, longest_px: int) -> np.ndarray:
    reach = int(rng.integers(1, longest_px // 2 + 1))
    x, y = np.rint(reach * np.sin(rng.uniform(0, np.pi) + np.array([0, np.pi / 2]))).astype(int).tolist()
    kernel = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach - x, reach - y), (reach + x, reach + y), 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


@cache
def _grain() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((512, 512, 3), np.float32)


def degrade(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Another camera in another light."""
    height, width = picture.shape[:2]
    picture = tint(rng, picture, 1.0)
    if rng.random() < 0.5:
        shading = cv2.resize(np.exp(rng.normal(0, 0.25, (3, 3, 1))).repeat(3, axis=2).astype("f4"), (width, height))
        picture = cv2.multiply(picture, shading, dtype=cv2.CV_8U)
    haze = rng.uniform(0, 40) * (rng.random() < 0.3)
    curve = haze + (255 - haze) * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    picture = cv2.LUT(picture, curve.astype(np.uint8))
    softening = rng.random()
    if softening < 0.2:
        picture = motion_blur(rng, picture, 7)
    elif softening < 0.45:
        picture = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.5, 1.3))
    if rng.random() < 0.5:
        top, left = rng.integers(512 - height), rng.integers(512 - width)
        picture = cv2.add(
            picture, _grain()[top : top + height, left : left + width] * np.float32(rng.uniform(0, 5)), dtype=cv2.CV_8U
        )
    if rng.random() < 0.35:
        encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])[1]
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture
