"""What the control socket accepts. Requests name entries in the state folder, never paths."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from wearcam.errors import WearcamError, first_problem
from wearcam.recording.episodes import MAX_TASK_LENGTH, MarkKind

EntryName = Annotated[str, Field(pattern=r"^\w[\w .-]{0,99}$")]
Seconds = Annotated[float, Field(gt=0, le=1e9)]


class Status(BaseModel):
    command: Literal["status"]


class PauseCameras(BaseModel):
    command: Literal["pause"]
    seconds: Seconds | None = None


class Resume(BaseModel):
    command: Literal["resume"]


class Record(BaseModel):
    command: Literal["record"]
    action: Literal["start", "renew", "stop"] = "start"
    name: EntryName | None = None
    seconds: Seconds | None = None
    lease_s: Seconds | None = None


class Mark(BaseModel):
    command: Literal["mark"]
    kind: MarkKind
    task: str = Field(default="", max_length=MAX_TASK_LENGTH)


class LoadModel(BaseModel):
    command: Literal["load_model"]
    name: EntryName


Request = Status | PauseCameras | Resume | Record | Mark | LoadModel
_ADAPTER: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="command")])


def parse_request(content: dict[str, Any]) -> Request:
    try:
        return _ADAPTER.validate_python(content, strict=True)
    except ValidationError as error:
        if error.errors()[0]["loc"][-1:] == ("name",):
            raise WearcamError("name: give the plain name of an entry in the state folder, not a path") from None
        raise WearcamError(f"bad request: {first_problem(error)}") from None
