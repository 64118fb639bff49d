"""The commonest keys of the API's objects. Each has all that `omega get -o json` prints."""

from typing import Literal, TypedDict

State = Literal["pending", "running", "succeeded", "failed", "cancelled"]


class Applied(TypedDict):
    """What became of one document. Only a job has an `id`."""

    kind: str
    name: str
    namespace: str
    id: int | None
    effect: Literal["created", "updated", "unchanged"]
    changed_fields: list[str]
    warnings: list[str]


class Stage(TypedDict):
    """How many tasks of a stage are in each state."""

    name: str
    tasks: int
    pending: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    ready: int


class Job(TypedDict):
    """One run of a job."""

    name: str
    namespace: str
    id: int
    state: State
    reason: str
    healthy: bool
    labels: dict[str, str] | None
    stages: list[Stage]


class Task(TypedDict):
    """A task, with its latest attempt."""

    job: str
    stage: str
    index: int
    attempt: int
    node: str | None
    state: State
    reason: str
    exit_code: int | None
