"""What every request passes through first."""

from starlette.types import ASGIApp, Receive, Scope, Send

from fmrec.app.config import Config


class Gate:
    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # Routing on the path as sent keeps an id's %2F from splitting it in two.
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)
