"""`sortal serve`. It loads without the serve extra, so that `help(sortal)` can list it."""

from sortal.core.api.prediction import load
from sortal.core.files import PathLike
from sortal.core.lazy import is_present, resolve
from sortal.core.model.model import Model
from sortal.web import require_serve_extra

PAGES = ("domains.forensics.examination_page:add_forensics",)
"""What domains add to the server. Without a model, the first is its home page."""


def serve(
    model: Model | PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    max_megabytes: int = 100,
    max_queue: int = 64,
) -> None:
    """Answer over HTTP until stopped. Without a model, it serves forensics alone."""
    require_serve_extra()
    from sortal.web.guards import Limits
    from sortal.web.hosting import guarded_app, listening, required_token, run_app
    from sortal.web.prediction_page import create_app

    token = required_token(host, token)
    limits = Limits(token, max_megabytes * 2**20, max_queue)
    app = guarded_app("Sortal", limits) if model is None else create_app(load(model), limits)
    for place in filter(is_present, PAGES):
        resolve(place)(app, is_home=model is None and place == PAGES[0])
    with listening(host, port) as listener:
        run_app(app, listener, token)
