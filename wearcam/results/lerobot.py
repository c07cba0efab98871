"""Writes demonstrations as a LeRobot v3.0 data set. Each recording has one file of each kind."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet

from wearcam.results.demonstrations import Demonstrations
from wearcam.vocabulary import HANDS, Role

_FILES_PER_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA_PATH, _VIDEO_PATH = f"data/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_PART_NAMES = {
    "observation.state": list(HANDS),
    "observation.imu": [f"{sensor}_{axis}" for sensor in ("gyro", "accel") for axis in "xyz"],
    "observation.hand_position": [f"{hand}_{axis}" for hand in HANDS for axis in "xyz"],
}
# The loader reads the tasks with pandas, and expects their text as the index.
_TASKS_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": stored, "metadata": None}
        for name, kind, stored in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


def _place(number: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, _FILES_PER_CHUNK), strict=True))


def _video_key(role: Role) -> str:
    return f"observation.images.{role}"


def video_path(folder: Path, role: Role, number: int) -> Path:
    return folder / _VIDEO_PATH.format(video_key=_video_key(role), **_place(number))


def _write_table(path: Path, table: pyarrow.Table) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(table, path)


def _arrow(values: np.ndarray) -> pyarrow.Array:
    if values.ndim == 1 or values.shape[1] == 1:
        return pyarrow.array(values.ravel())
    return pyarrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])


def _statistics(values: np.ndarray, shape: tuple[int, ...] = (-1,)) -> dict[str, list[Any]]:
    rows = values.reshape(len(values), -1).astype(float)
    found = {name: getattr(rows, name)(axis=0) for name in ("min", "max", "mean", "std")}
    found |= {f"q{percent:02}": np.percentile(rows, percent, axis=0) for percent in (1, 10, 50, 90, 99)}
    return {name: value.reshape(shape).tolist() for name, value in found.items()} | {"count": [len(rows)]}


def _columns(parts: list[Demonstrations], tasks: list[str], fps: int) -> dict[str, np.ndarray]:
    """What was never measured has no column. Elsewhere a gap is 0, and a `_valid` column says so."""
    columns = {}
    for name in parts[0].columns:
        values = np.concatenate([part.columns[name] for part in parts])
        if values.dtype == object:
            columns[name] = values
        elif (is_valid := np.isfinite(values)).any():
            columns[name] = np.nan_to_num(values).astype(np.float32)
            if name not in ("observation.state", "recording_time_s"):
                columns[f"{name.removeprefix('observation.')}_valid"] = is_valid.astype(np.float32)
    lengths = [length for part in parts for length in part.lengths]
    frames = np.concatenate([np.arange(length) for length in lengths])
    return columns | {
        "timestamp": (frames / fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.repeat(np.arange(len(lengths)), lengths),
        "index": np.arange(len(frames)),
        "task_index": np.repeat([tasks.index(task) for part in parts for task in part.tasks], lengths),
    }


def _features(columns: dict[str, np.ndarray], sizes_px: Mapping[Role, tuple[int, int]], fps: int) -> dict[str, Any]:
    features: dict[str, Any] = {}
    for name, values in columns.items():
        parts = list(sizes_px) if name == "capture_time_s" else _PART_NAMES.get(name)
        features[name] = {
            "dtype": "string" if values.dtype == object else str(values.dtype),
            "shape": [*values.shape[1:]] or [1],
            "names": parts,
        }
    for role, (width, height) in sizes_px.items():
        video = {
            "height": height,
            "width": width,
            "channels": 3,
            "codec": "h264",
            "pix_fmt": "yuv420p",
            "is_depth_map": False,
            "fps": fps,
        }
        info = {f"video.{key}": value for key, value in video.items()} | {"has_audio": False}
        features[_video_key(role)] = {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": info,
        }
    return features


def write_data_set(
    folder: Path, parts: list[Demonstrations], sizes_px: Mapping[Role, tuple[int, int]], fps: int
) -> int:
    """The videos of part n are already at `video_path(folder, role, n)`. Returns the number of episodes."""
    tasks = list(dict.fromkeys(task for part in parts for task in part.tasks))
    columns, episodes, row = _columns(parts, tasks, fps), list[dict[str, Any]](), 0
    table = pyarrow.table({name: _arrow(values) for name, values in columns.items()})
    for number, part in enumerate(parts):
        first_row, places = (
            row,
            {"data": number, "meta/episodes": 0} | {f"videos/{_video_key(role)}": number for role in sizes_px},
        )
        _write_table(folder / _DATA_PATH.format(**_place(number)), table.slice(row, sum(part.lengths)))
        for task, length in zip(part.tasks, part.lengths, strict=True):
            episode = {
                "episode_index": len(episodes),
                "tasks": [task],
                "length": length,
                "dataset_from_index": row,
                "dataset_to_index": row + length,
            }
            episode |= {f"{kind}/{key}": value for kind, at in places.items() for key, value in _place(at).items()}
            for role in sizes_px:
                episode[f"videos/{_video_key(role)}/from_timestamp"] = (row - first_row) / fps
                episode[f"videos/{_video_key(role)}/to_timestamp"] = (row + length - first_row) / fps
            episodes.append(episode)
            row += length
    _write_table(folder / "meta/episodes" / f"{_FILE.format(**_place(0))}.parquet", pyarrow.Table.from_pylist(episodes))
    indexed = pyarrow.table(
        {"task_index": range(len(tasks)), "task": tasks}, metadata={"pandas": json.dumps(_TASKS_AS_INDEX)}
    )
    _write_table(folder / "meta/tasks.parquet", indexed)
    statistics = {name: _statistics(values) for name, values in columns.items() if values.dtype != object}
    statistics |= {
        _video_key(role): _statistics(np.vstack([part.pixels[role] for part in parts]), (3, 1, 1)) for role in sizes_px
    }
    (folder / "meta/stats.json").write_text(json.dumps(statistics))
    info = {
        "codebase_version": "v3.0",
        "robot_type": "wearcam",
        "total_episodes": len(episodes),
        "total_frames": row,
        "total_tasks": len(tasks),
        "chunks_size": _FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": _DATA_PATH,
        "video_path": _VIDEO_PATH,
        "features": _features(columns, sizes_px, fps),
    }
    (folder / "meta/info.json").write_text(json.dumps(info, indent=1))
    return len(episodes)
