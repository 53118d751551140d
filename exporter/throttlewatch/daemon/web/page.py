"""The node's page: static files that draw the JSON."""

from pathlib import Path

from aiohttp import web

_HEADERS = {
    # Even if a name became markup, it could run nothing and reach no other host.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def add_page(app: web.Application) -> None:
    files = {
        f"/{path.name}".removesuffix("index.html"): (path.read_bytes(), _TYPES[path.suffix])
        for path in Path(__file__).with_name("static").iterdir()
        if path.suffix in _TYPES
    }

    async def handle(request: web.Request) -> web.Response:
        body, kind = files[request.path]
        return web.Response(body=body, content_type=kind, charset="utf-8", headers=_HEADERS)

    for route in files:
        app.router.add_get(route, handle)
