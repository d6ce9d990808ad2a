"""The addresses. Names go in the query, since a browser would resolve `..` in a path.

Every link is relative, so that a proxy may put the page under any prefix.
"""

import gzip
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import urlencode

import msgspec
from flask import Flask, Response, abort, render_template, request
from jinja2 import StrictUndefined
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from werkzeug.exceptions import HTTPException

from edgecast import __version__, text
from edgecast.centre.collector import Collector
from edgecast.centre.web import chart, exports, fleet, unit
from edgecast.centre.web.access import Access
from edgecast.centre.web.day import Choice, Day, read_day
from edgecast.centre.web.metrics import Metrics
from edgecast.centre.web.paging import page_of
from edgecast.errors import EdgecastError
from edgecast.monitor.alerts import condition, tally
from edgecast.monitor.figures import percent
from edgecast.monitor.view import UnitView

UNITS_A_PAGE = 100
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(collector: Collector, access: Access) -> Flask:
    app = Flask(__name__)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.globals.update(link=_link, same=_same, text=text, chart=chart, unit=unit)
    app.jinja_env.globals.update(condition=condition, tally=tally, percent=percent, version=__version__)
    app.after_request(_finish)

    @app.before_request
    def guard() -> Response | None:
        if not access.admits_host(request.headers.get("Host", "localhost")):
            return _plain("Open this page as localhost, or start the centre with --behind-proxy.", 403)
        if not access.admits_password((request.authorization and request.authorization.password) or ""):
            challenge = {"WWW-Authenticate": 'Basic realm="edgecast", charset="UTF-8"'}
            return _plain("This needs the page's password. Any user name will do.", 401, challenge)
        if request.method not in ("GET", "HEAD"):
            return _plain("This page is read-only.", 405, {"Allow": "GET, HEAD"})
        return None

    def render(template: str, **values: Any) -> str:
        now, search = datetime.now(UTC), request.args.get("q", "")
        return render_template(template, health=collector.health(), now=now, search=search, **values)

    def as_known(view: UnitView) -> UnitView:
        """Without the broker, an alert may have changed unheard."""
        return view if collector.health().connected else msgspec.structs.replace(view, alerts_current=False)

    def fleet_rows() -> list[fleet.Row]:
        return fleet.rows_of([as_known(view) for view in collector.views()])

    def chosen_view() -> UnitView:
        site = request.args.get("site", "")
        return as_known(collector.view(site) or abort(404, f"No unit named {site!r} has been heard."))

    def chosen_day(view: UnitView, page: int | None = None) -> Day:
        try:
            day = date.fromisoformat(given) if (given := request.args.get("day")) else None
            if day and not 1970 <= day.year < 2200:
                raise ValueError
        except ValueError:
            abort(400, "The day must be a date from 1970 to 2199, as in 2026-03-14.")
        get = request.args.get
        choice = Choice(day, get("horizon", type=int), get("q", ""), get("detector"), page)
        return read_day(collector.database_of(view.site), view, choice)

    @app.errorhandler(HTTPException)
    @app.errorhandler(EdgecastError)
    def explain(error: HTTPException | EdgecastError) -> Response:
        code, words = (error.code, error.description) if isinstance(error, HTTPException) else (503, error)
        if "." in request.path or request.path.count("/") > 1:
            return _plain(str(words), code)
        return Response(render("error.html", words=words), code)

    @app.get("/")
    def fleet_page() -> str:
        rows = fleet_rows()
        found = fleet.matching(rows, request.args.get("q", ""))
        shown, paging = page_of(found, request.args.get("page", 1, type=int), UNITS_A_PAGE)
        summary, alerts = fleet.summary_of(rows), fleet.open_alerts(found)
        return render("fleet.html", summary=summary, alerts=alerts, rows=shown, paging=paging)

    @app.get("/fleet.json")
    def fleet_json() -> Response:
        rows = fleet.matching(fleet_rows(), request.args.get("q", ""))
        return _json({"centre": collector.health()._asdict(), "units": rows})

    @app.get("/fleet.csv")
    def fleet_csv() -> Response:
        return _csv(exports.fleet_csv(fleet.matching(fleet_rows(), request.args.get("q", ""))), "fleet")

    @app.get("/unit")
    def unit_page() -> str:
        view, day, fault = chosen_view(), None, None
        try:
            day = chosen_day(view, request.args.get("page", 1, type=int))
        except EdgecastError as error:  # the findings are still worth showing
            fault = str(error)
        return render("unit.html", view=view, row=fleet.row_of(view), day=day, fault=fault)

    @app.get("/unit.json")
    def unit_json() -> Response:
        view = chosen_view()
        centre, stale = collector.health()._asdict(), unit.is_stale(view)
        return _json({"centre": centre, "stale": stale, "unit": view, "day": chosen_day(view)})

    @app.get("/unit.csv")
    def unit_csv() -> Response:
        view = chosen_view()
        day = chosen_day(view)
        return _csv(exports.day_csv(day), f"{view.site}-{day.date}")

    @app.get("/metrics")
    def metrics() -> Response:
        samples = Metrics([as_known(view) for view in collector.views()], collector.health())
        return Response(generate_latest(samples), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _link(path: str, **query: object) -> str:
    encoded = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"./{path}?{encoded}".removesuffix("?")


def _same(path: str | None = None, **changes: object) -> str:
    """This request's address, with changes."""
    kept = {key: request.args.get(key) for key in ("site", "day", "horizon", "detector", "q", "page")}
    return _link(request.path[1:] if path is None else path, **kept | changes)


def _plain(words: str, code: int | None, headers: dict[str, str] | None = None) -> Response:
    return Response(f"{words}\n", code, headers, mimetype="text/plain")


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _csv(body: str, name: str) -> Response:
    name = "".join(c if c.isascii() and c.isalnum() else "-" for c in name).strip("-")
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(body, headers=headers, mimetype="text/csv")


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if not response.direct_passthrough:  # static files have their own caching
        response.headers.update({"Cache-Control": "no-store", "Vary": "Accept-Encoding"})
        if request.accept_encodings["gzip"]:
            response.set_data(gzip.compress(response.get_data(), 1))
            response.content_encoding = "gzip"
    return response
