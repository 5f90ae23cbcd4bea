"""The providers' batch endpoints. A batch of theirs is called a job here, to tell it from a batch of ours."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from itertools import takewhile
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from fourstate.core.records import Submitted
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.endpoints import Endpoint, Provider, Response

_PAGE = 100
_MOST_PAGES = 50
_TAG = "fourstate"


class JobLine(NamedTuple):
    """One request of a job."""

    custom_id: str
    body: dict[str, Any]


class ProviderJob(NamedTuple):
    id: str
    status: str  # the provider's word
    is_over: bool
    details: Any  # as the client gives it


class Undone(Enum):
    """Why a request of a job never ran."""

    EXPIRED = auto()
    CANCELLED = auto()
    JOB_FAILED = auto()
    REFUSED = auto()  # by a limit


_OPENAI_STATUSES = {"expired": Undone.EXPIRED, "cancelled": Undone.CANCELLED, "failed": Undone.JOB_FAILED}
_OPENAI_ERRORS = {"batch_expired": Undone.EXPIRED, "batch_cancelled": Undone.CANCELLED}
_ANTHROPIC_RESULTS = {"expired": Undone.EXPIRED, "canceled": Undone.CANCELLED}


class Answer(NamedTuple):
    """How one request of a job ended. It has a response, or an error, or else it expired or was cancelled."""

    custom_id: str
    response: Response | None = None
    error: Mapping[str, Any] | None = None
    status: int | None = None  # of the error, as HTTP would give it
    undone: Undone | None = None


class JobApi(ABC):
    """Each method raises the client's own errors. Only `create` can cost money."""

    most_requests: int
    most_bytes: int

    def __init__(self, client: SdkClient) -> None:
        self._client = client
        self._sdk = client.sdk

    @abstractmethod
    def prepare(self, lines: list[JobLine], endpoint: Endpoint) -> str:
        """Do what comes before a job is created. It returns a landmark, by which `search` knows the job."""

    @abstractmethod
    def create(self, submitted: Submitted, lines: list[JobLine], extras: Mapping[str, Any]) -> ProviderJob: ...

    @abstractmethod
    def search(self, submitted: Submitted) -> list[ProviderJob]:
        """The jobs that may have come of a submission whose answer was never recorded."""

    @abstractmethod
    def is_ours(self, job: ProviderJob, submitted: Submitted) -> bool | None:
        """For a job that `search` gave. None if that cannot be told yet."""

    @abstractmethod
    def look_up(self, job_id: str) -> ProviderJob: ...

    @abstractmethod
    def cancel(self, job_id: str) -> None: ...

    @abstractmethod
    def answers(self, job: ProviderJob) -> Iterator[Answer]:
        """Of a job that is over, in any order."""

    def rejections(self, job: ProviderJob) -> list[Any]:
        """Why the whole job was turned down, so that none of it ran. Each has a code, a message and a line."""
        return []

    def left_rest_undone(self, job: ProviderJob, responses: int) -> Undone | None:
        """Why the requests that its answers do not mention never ran. None if they may have."""
        return None

    def _listed(self, first_page: Any) -> Iterator[Any]:
        """Newest first."""
        page = self._client.result_of(first_page)
        for _ in range(_MOST_PAGES):
            yield from page.data
            if not page.data or not page.has_next_page():
                return
            page = self._client.result_of(page.get_next_page())

    def _lines_of(self, response: Any) -> Iterator[dict[str, Any]]:
        """The whole of a streamed HTTP response is fetched first, so that a slow reader cannot lose the connection."""
        with TemporaryFile() as file:
            if self._client.is_async:
                self._client.result_of(_save_async(response, file))
            else:
                file.writelines(response.iter_bytes())
            file.seek(0)
            yield from (json.loads(line) for line in file if line.strip())


class OpenAIJobs(JobApi):
    most_requests = 50_000  # and as many inputs, for embeddings
    most_bytes = 200_000_000

    def prepare(self, lines: list[JobLine], endpoint: Endpoint) -> str:
        rows = ({"custom_id": line.custom_id, "method": "POST", "url": endpoint, "body": line.body} for line in lines)
        content = b"".join(as_json(row) + b"\n" for row in rows)
        uploaded = self._client.result_of(self._sdk.files.create(file=("requests.jsonl", content), purpose="batch"))
        return str(uploaded.id)

    def create(self, submitted: Submitted, lines: list[JobLine], extras: Mapping[str, Any]) -> ProviderJob:
        call = self._sdk.batches.create(
            input_file_id=submitted.landmark,
            endpoint=submitted.endpoint,
            completion_window="24h",
            metadata={_TAG: submitted.runner},
            **extras,
        )
        return self._job(self._client.result_of(call))

    def search(self, submitted: Submitted) -> list[ProviderJob]:
        for found in self._listed(self._sdk.batches.list(limit=_PAGE)):
            if found.input_file_id == submitted.landmark:
                return [self._job(found)]
        return []

    def is_ours(self, job: ProviderJob, submitted: Submitted) -> bool:
        return True  # its file was uploaded for this submission alone

    def look_up(self, job_id: str) -> ProviderJob:
        return self._job(self._client.result_of(self._sdk.batches.retrieve(job_id)))

    def cancel(self, job_id: str) -> None:
        self._client.result_of(self._sdk.batches.cancel(job_id))

    def answers(self, job: ProviderJob) -> Iterator[Answer]:
        for file_id in filter(None, (job.details.output_file_id, job.details.error_file_id)):
            with self._opened(self._sdk.files.with_streaming_response.content(file_id)) as reply:
                yield from map(self._answer, self._lines_of(reply.http_response))

    def rejections(self, job: ProviderJob) -> list[Any]:
        errors = job.details.errors
        return list(errors.data or ()) if job.status == "failed" and errors else []

    def left_rest_undone(self, job: ProviderJob, responses: int) -> Undone | None:
        counts = job.details.request_counts
        all_that_ran_answered = counts is None or (counts.completed or 0) <= responses
        return _OPENAI_STATUSES.get(job.status) if all_that_ran_answered else None

    @contextmanager
    def _opened(self, manager: Any) -> Iterator[Any]:
        if not self._client.is_async:
            with manager as reply:
                yield reply
            return
        reply = self._client.result_of(manager.__aenter__())
        try:
            yield reply
        finally:
            self._client.result_of(manager.__aexit__(None, None, None))

    def _job(self, found: Any) -> ProviderJob:
        return ProviderJob(
            found.id, found.status, found.status in ("completed", "failed", "expired", "cancelled"), found
        )

    def _answer(self, row: dict[str, Any]) -> Answer:
        reply = row.get("response") or {}
        body = reply.get("body") or {}
        if reply.get("status_code") == 200 and body:
            return Answer(row["custom_id"], response=body)
        error = row.get("error") or body.get("error") or {"message": "the provider gave no reason"}
        if undone := _OPENAI_ERRORS.get(str(error.get("code"))):
            return Answer(row["custom_id"], undone=undone)
        return Answer(row["custom_id"], error=error, status=reply.get("status_code"))


class AnthropicJobs(JobApi):
    """A job carries no label of ours, and its requests' ids show only once it is over."""

    most_requests = 100_000
    most_bytes = 256_000_000

    def prepare(self, lines: list[JobLine], endpoint: Endpoint) -> str:
        """The landmark is the newest job so far."""
        newest = next(self._listed(self._sdk.messages.batches.list(limit=1)), None)
        return newest.id if newest else ""

    def create(self, submitted: Submitted, lines: list[JobLine], extras: Mapping[str, Any]) -> ProviderJob:
        requests = [{"custom_id": line.custom_id, "params": line.body} for line in lines]
        return self._job(self._client.result_of(self._sdk.messages.batches.create(requests=requests, **extras)))

    def search(self, submitted: Submitted) -> list[ProviderJob]:
        listed = self._listed(self._sdk.messages.batches.list(limit=_PAGE))
        newer = takewhile(lambda found: found.id != submitted.landmark, listed)
        return [self.look_up(found.id) for found in newer if _size_of(found) == submitted.tasks]

    def is_ours(self, job: ProviderJob, submitted: Submitted) -> bool | None:
        if not job.is_over:
            return None
        return any(answer.custom_id.startswith(submitted.runner) for answer in self.answers(job))

    def look_up(self, job_id: str) -> ProviderJob:
        return self._job(self._client.result_of(self._sdk.messages.batches.retrieve(job_id)))

    def cancel(self, job_id: str) -> None:
        self._client.result_of(self._sdk.messages.batches.cancel(job_id))

    def answers(self, job: ProviderJob) -> Iterator[Answer]:
        if job.details.results_url:  # it has none once they are archived
            results = self._client.result_of(self._sdk.messages.batches.results(job.id))
            yield from map(self._answer, self._lines_of(results.http_response))

    def _job(self, found: Any) -> ProviderJob:
        return ProviderJob(found.id, found.processing_status, found.processing_status == "ended", found)

    def _answer(self, row: dict[str, Any]) -> Answer:
        result = row["result"]
        if result["type"] == "succeeded":
            return Answer(row["custom_id"], response=result["message"])
        if undone := _ANTHROPIC_RESULTS.get(result["type"]):
            return Answer(row["custom_id"], undone=undone)
        error = result.get("error") or {}
        return Answer(row["custom_id"], error=error.get("error") or error)


def job_api(client: SdkClient) -> JobApi:
    return AnthropicJobs(client) if client.provider == Provider.ANTHROPIC else OpenAIJobs(client)


def as_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def _plain(part: Any) -> Any:
    """A request may hold the client's own objects, such as a message from an earlier response."""
    if hasattr(part, "model_dump"):
        return part.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(part, Mapping):
        return dict(part)
    raise TypeError(f"{type(part).__name__} has no JSON form")


_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain)


def _size_of(found: Any) -> int:
    counts = found.request_counts
    return int(counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired)


async def _save_async(response: Any, file: IO[bytes]) -> None:
    async for chunk in response.aiter_bytes():
        file.write(chunk)
