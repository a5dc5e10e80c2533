"""A FastAPI route that validates with one pydantic call, and turns errors into JSON replies.

FastAPI still writes the OpenAPI spec from each endpoint's signature. Its dependency solver and
response validation, which cost more than the model does, are left out at run time.
"""

from collections.abc import Callable, Iterable, Mapping
from inspect import iscoroutinefunction
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote

import orjson
import pydantic_core
from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from fmrec.app.config import MAX_BODY_BYTES
from fmrec.errors import FmrecError, NotFound, Unavailable

_HEAVY_BODY, _HEAVY_COUNT = 100_000, 100
_ERRORS_SHOWN = 3


class TooLarge(FmrecError):
    pass


_STATUS = {NotFound: 404, TooLarge: 413}


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if content is None:
        return Response(status_code=status)
    return Response(orjson.dumps(content), status, headers, "application/json")


def slow(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """Marks an endpoint that always runs in a thread."""
    endpoint.__dict__["slow"] = True
    return endpoint


class LeanRoute(APIRoute):
    """An endpoint takes `service`, and any of: path parameters, `query`, `body`."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        endpoint, status = self.endpoint, self.status_code or 200
        hints = get_type_hints(endpoint, include_extras=True)
        validators = {
            name: TypeAdapter(hint).validator.validate_python
            for name, hint in hints.items()
            if name not in ("service", "return")
        }
        query_fields = get_args(hints["query"])[0].model_fields if "query" in hints else {}
        repeatable = {name for name, field in query_fields.items() if get_origin(field.annotation) is list}
        waits, always_slow = iscoroutinefunction(endpoint), hasattr(endpoint, "slow")

        def validate(scope: Mapping[str, Any], body: bytes) -> dict[str, Any]:
            arguments = {"service": scope["app"].state.service}
            for name, validator in validators.items():
                try:
                    if name == "body":
                        raw = pydantic_core.from_json(body)
                    elif name == "query":
                        raw = _query(scope["query_string"], repeatable)
                    else:
                        raw = unquote(scope["path_params"][name], errors="strict")
                    arguments[name] = validator(raw)
                except ValidationError as error:
                    raise FmrecError(_describe(name, error.errors(include_input=False))) from error
                except ValueError as error:
                    raise FmrecError(f"{name} is not valid {'JSON' if name == 'body' else 'UTF-8'}: {error}") from error
            return arguments

        def answer(arguments: dict[str, Any]) -> Response:
            return reply(endpoint(**arguments), status)

        async def handle(request: Request) -> Response:
            try:
                body = await _json_body(request) if "body" in validators else b""
                # The event loop does small jobs itself, since a thread costs more than they do.
                heavy = len(body) > _HEAVY_BODY
                arguments = (
                    await run_in_threadpool(validate, request.scope, body) if heavy else validate(request.scope, body)
                )
                if not waits and arguments["service"].behind():
                    await run_in_threadpool(arguments["service"].sync)
                if waits:
                    return reply(await endpoint(**arguments), status)
                page = arguments.get("query") or arguments.get("body")
                if heavy or always_slow or getattr(page, "n", 0) + getattr(page, "offset", 0) > _HEAVY_COUNT:
                    return await run_in_threadpool(answer, arguments)
                return answer(arguments)
            except Unavailable as error:
                return reply({"detail": str(error)}, 503, {"Retry-After": "2"})
            except FmrecError as error:
                return reply({"detail": str(error)}, _STATUS.get(type(error), 422))
            except ClientDisconnect:
                return reply(None, 400)

        return handle


async def _json_body(request: Request) -> bytes:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != "application/json":
        raise FmrecError("the body must be JSON, sent with the header Content-Type: application/json")
    too_large = f"the body is over {MAX_BODY_BYTES:,} bytes"
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise TooLarge(too_large)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise TooLarge(too_large)
    return bytes(body)


def _query(raw: bytes, repeatable: set[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in parse_qsl(raw.decode(), keep_blank_values=True, errors="strict") if raw else ():
        if name in repeatable:
            found.setdefault(name, []).append(value)
        else:
            found[name] = value
    return found


def _describe(part: str, errors: Iterable[pydantic_core.ErrorDetails]) -> str:
    """Names each field, and never repeats the input."""
    lines = []
    for error in list(errors)[:_ERRORS_SHOWN]:
        path = list(error["loc"])
        path = path[1:] if path and path[0] in ("one", "many") else path
        lines.append(f"{'.'.join(str(step)[:60] for step in path) or part}: {error['msg']}")
    return "; ".join(lines)
