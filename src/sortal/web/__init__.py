"""Hosting, guards, uploads, the pages' shared parts, and the prediction page."""

from sortal.core.errors import require_extra


def require_serve_extra() -> None:
    modules = "fastapi_offline", "prometheus_client", "python_multipart", "uvicorn"
    require_extra("serve", "This command", *modules)
