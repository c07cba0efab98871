"""Notices that nothing has moved, so that the last answer can stand and the battery is spared."""

from collections.abc import Mapping

import cv2
import numpy as np

from wearcam.perception.pictures import resized
from wearcam.vocabulary import NS_PER_S, Role

_THUMBNAIL_PX = (24, 16)  # a fingertip fills a cell of a wrist view
_MIN_CHANGE = 7  # grey levels, in any one cell
_LOOK_PERIOD_NS = 150_000_000
_REST_AFTER_NS = NS_PER_S  # longer than any decision is pending


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    larger = resized(picture, (4 * _THUMBNAIL_PX[0], 4 * _THUMBNAIL_PX[1]))
    return cv2.resize(larger, _THUMBNAIL_PX, interpolation=cv2.INTER_AREA)


class Stillness:
    """Pictures are compared with those of the last movement, so a slow drift adds up too."""

    def __init__(self) -> None:
        self.is_resting = False
        self._reference: dict[Role, np.ndarray] = {}
        self._moved_ns = self._next_look_ns = 0

    def is_due(self, now_ns: int) -> bool:
        return now_ns >= self._next_look_ns

    def wake(self, now_ns: int) -> None:
        self.is_resting, self._moved_ns = False, now_ns

    def look(self, now_ns: int, pictures: Mapping[Role, np.ndarray]) -> None:
        self._next_look_ns = now_ns + _LOOK_PERIOD_NS
        thumbnails = {role: _thumbnail(picture) for role, picture in pictures.items()}
        if (
            not thumbnails
            or thumbnails.keys() != self._reference.keys()
            or any(
                cv2.norm(thumbnail, self._reference[role], cv2.NORM_INF) >= _MIN_CHANGE
                for role, thumbnail in thumbnails.items()
            )
        ):
            self._reference, self._moved_ns = thumbnails, now_ns
        self.is_resting = now_ns - self._moved_ns >= _REST_AFTER_NS
