"""Writes what `setup` learnt into a config file, and keeps all else that the file holds."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from wearcam.daemon.config import Config, load_config
from wearcam.errors import WearcamError, cause_of
from wearcam.vocabulary import Slot


def update_config(
    path: Path,
    sources: Mapping[Slot, str | None],
    latencies_ms: Mapping[str, float],
    participant: str | None = None,
    button: str | None = None,
) -> Config:
    """A source of None takes that camera out. The file is replaced in one step, and only by a valid one."""
    path = path.resolve()
    if path.exists():
        load_config(path)
    try:
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "# Written by wearcam setup.\n")
        if participant:
            document["participant"] = participant
        if button and button not in [entry["device"] for entry in document.get("buttons", [])]:
            document.setdefault("buttons", tomlkit.aot()).append({"device": button, "action": "pause"})
        cameras = document.setdefault("cameras", tomlkit.table(is_super_table=True))
        for slot, source in sources.items():
            if source is None:
                cameras.get(slot, {}).pop("source", None)
                continue
            camera = cameras.setdefault(slot, tomlkit.table())
            camera["source"] = source
            if slot in latencies_ms:
                camera["latency_ms"] = latencies_ms[slot]
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)  # a stream's URL may hold a password
            draft.write_text(tomlkit.dumps(document), "utf-8")
            load_config(draft)
            if path.exists():
                shutil.copymode(path, draft)
                os.chown(draft, -1, path.stat().st_gid)
            draft.replace(path)
    except OSError as error:
        raise WearcamError(f"{path}: {cause_of(error)}; choose another --config, or use sudo") from None
    return load_config(path)
