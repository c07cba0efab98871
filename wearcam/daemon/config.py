"""The TOML config file."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import Field, ValidationError

from wearcam.bus.endpoints import SERVICE_ENDPOINT
from wearcam.bus.messages import Mask, Preview
from wearcam.capture.kinds import live_kind
from wearcam.capture.sd_card import Sync
from wearcam.capture.settings import CameraSettings, Settings
from wearcam.daemon.buttons import ButtonSettings
from wearcam.errors import WearcamError, cause_of, first_problem
from wearcam.perception.words import DEFAULT_MIN_CONFIDENCE
from wearcam.pipeline import DEFAULT_MAX_LAG_S, CoreSettings
from wearcam.recording.space import MB, Limits
from wearcam.vocabulary import SLOTS, Provider, Slot

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_CONFIG_BYTES = 1 << 20
SERVICE_CONFIG = Path("/etc/wearcam/config.toml")
SERVICE_STATE_DIR = "/var/lib/wearcam"


class CamerasConfig(Settings):
    left: CameraSettings = CameraSettings()
    right: CameraSettings = CameraSettings()
    head: CameraSettings = CameraSettings()
    thermal: CameraSettings = CameraSettings()
    depth: CameraSettings = CameraSettings()

    @property
    def by_slot(self) -> dict[Slot, CameraSettings]:
        return {slot: getattr(self, slot) for slot in SLOTS}


class RecordingConfig(Settings):
    min_free_mb: int = Field(default=500, ge=0)
    quota_mb: int | None = Field(default=None, ge=1)

    @property
    def limits(self) -> Limits:
        return Limits(self.min_free_mb * MB, self.quota_mb and self.quota_mb * MB)


class BusConfig(Settings):
    endpoint: str | None = None
    group_access: bool = False
    remote: str | None = Field(default=None, pattern=r"^tcp://.+:\d+$")
    masks: bool | None = None
    previews: bool | None = None

    def withheld(self, address: str) -> list[str]:
        """Unless told otherwise, pictures go only to ipc sockets, whose users could as well record."""
        choices = {Mask.topic: self.masks, Preview.topic: self.previews}
        return [
            topic
            for topic, choice in choices.items()
            if not (address.startswith("ipc://") if choice is None else choice)
        ]


class NamesConfig(Settings):
    words: list[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,100}$")]] = Field(default=[], max_length=500)
    min_confidence: float = Field(default=DEFAULT_MIN_CONFIDENCE, ge=0, le=1)
    model: str | None = None


class Config(Settings):
    model: str | None = None
    provider: Provider = "auto"
    max_rate_hz: float = Field(default=30, ge=2, le=120)
    max_lag_s: float = Field(default=DEFAULT_MAX_LAG_S, ge=0.1, le=60)
    align: bool = True
    rest: bool = True
    fusion: bool = True
    calibration: str | None = None
    state_dir: str = Field(default_factory=lambda: platformdirs.user_state_dir("wearcam"))
    sync: Sync = "start"
    participant: str | None = Field(default=None, max_length=200)
    event_log: bool = False
    sounds: bool = False
    sound_device: str = "default"
    buttons: list[ButtonSettings] = Field(default=[], max_length=16)
    recording: RecordingConfig = RecordingConfig()
    cameras: CamerasConfig = CamerasConfig()
    bus: BusConfig = BusConfig()
    names: NamesConfig = NamesConfig()

    @property
    def keys_dir(self) -> Path:
        return Path(self.state_dir, "keys")

    @property
    def names_dir(self) -> Path:
        return Path(self.names.model or Path(self.state_dir, "names"))

    @property
    def core(self) -> CoreSettings:
        return CoreSettings(self.max_rate_hz, self.max_lag_s, self.align, self.fusion, self.rest)

    def with_endpoint(self, endpoint: str | None) -> "Config":
        return self.model_copy(update={"bus": self.bus.model_copy(update={"endpoint": endpoint})})

    def with_sources(self, sources: Mapping[Any, str | None], removes: bool = False) -> "Config":
        """With `removes`, a source of None takes that camera out."""
        changed = {
            slot: self.cameras.by_slot[slot].model_copy(update={"source": text})
            for slot, text in sources.items()
            if text or removes
        }
        return self.model_copy(update={"cameras": self.cameras.model_copy(update=changed)})


def user_config_path() -> Path:
    return platformdirs.user_config_path("wearcam") / "config.toml"


def rig_config_path() -> Path | None:
    """The config that `wearcam setup` wrote, if it has been run."""
    return next((path for path in (user_config_path(), SERVICE_CONFIG) if os.path.exists(path)), None)


def for_service(config: Config) -> Config:
    """The service has fixed places that its unit provides, and keeps the event log unless told not to."""
    bus = config.bus.model_copy(update={"endpoint": config.bus.endpoint or SERVICE_ENDPOINT, "group_access": True})
    event_log = config.event_log or "event_log" not in config.model_fields_set
    return config.model_copy(update={"bus": bus, "state_dir": SERVICE_STATE_DIR, "event_log": event_log})


def _anchor(table: dict[str, Any], key: str, folder: Path) -> None:
    if key in table and not live_kind(table[key]):
        table[key] = str(folder / os.path.expanduser(table[key]))


def load_config(path: Path | None) -> Config:
    """Relative paths in the file count from its own folder."""
    if path is None:
        return Config()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise WearcamError(
                f"{path}: larger than the limit of {MAX_CONFIG_BYTES >> 20} MB; is this the config file?"
            )
        table = tomllib.loads(content.decode("utf-8-sig"))
        Config.model_validate(table)
    except OSError as error:
        raise WearcamError(f"{path}: {cause_of(error)}; check the path given to --config") from None
    except UnicodeDecodeError:
        raise WearcamError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WearcamError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise WearcamError(f"{path}: {first_problem(error)}") from None
    for key in ("model", "state_dir", "calibration"):
        _anchor(table, key, path.absolute().parent)
    _anchor(table.get("names", {}), "model", path.absolute().parent)
    for camera in table.get("cameras", {}).values():
        _anchor(camera, "source", path.absolute().parent)
    return Config.model_validate(table)
