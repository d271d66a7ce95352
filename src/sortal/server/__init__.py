"""The local web servers, with the guards that they share. They need the serve extra."""

from sortal.errors import require_extra

require_extra(
    "serve", "This command", "fastapi_offline", "prometheus_client", "python_multipart", "uvicorn"
)
