"""The calibration target: a sheet of dots that shows in colour, and in thermal once a lamp has warmed its ink."""

import cv2
import numpy as np

COLUMNS, ROWS = 3, 7  # every other row is shifted, so that the sheet has only one way up
SPACING_MM = 32.0  # between rows
DOT_SHARE = 0.42  # its radius, in spacings
_A4_MM = (210, 297)


def dot_centres(spacing: float) -> np.ndarray:
    """(n, 3), in the order in which `find_dots` gives them."""
    places = [(2 * column + row % 2, row, 0) for row in range(ROWS) for column in range(COLUMNS)]
    return spacing * np.array(places, np.float32)


def target_svg() -> str:
    centres = dot_centres(SPACING_MM)[:, :2]
    centres += (np.array(_A4_MM) - centres.max(axis=0)) / 2
    dots = "".join(f'<circle cx="{x:g}" cy="{y:g}" r="{DOT_SHARE * SPACING_MM:g}"/>' for x, y in centres)
    size = 'width="{0}mm" height="{1}mm" viewBox="0 0 {0} {1}"'.format(*_A4_MM)
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{dots}</svg>\n'


def find_dots(picture_bgr: np.ndarray) -> np.ndarray | None:
    """(n, 2) pixels. The dots may be dark or bright: ink under a lamp, or holes before something warm or cold."""
    grey = cv2.cvtColor(picture_bgr, cv2.COLOR_BGR2GRAY)
    settings = cv2.SimpleBlobDetector.Params()
    settings.minArea, settings.maxArea, settings.minDistBetweenBlobs = 10, grey.size / 60, 4
    settings.minThreshold, settings.maxThreshold, settings.thresholdStep = 30, 230, 20
    settings.minConvexity, settings.filterByColor = 0.85, False
    detector = cv2.SimpleBlobDetector.create(settings)
    is_found, centres = cv2.findCirclesGrid(
        grey, (COLUMNS, ROWS), flags=cv2.CALIB_CB_ASYMMETRIC_GRID, blobDetector=detector
    )
    return centres.reshape(-1, 2) if is_found else None
