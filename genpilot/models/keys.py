"""API keys. They are read on the worker, and are never part of the settings."""

import os
from urllib.parse import urlsplit

from genpilot.configs.settings import ModelSettings
from genpilot.ports import JobError


def key_variable(name: str, settings: ModelSettings) -> str:
    """A key goes only to the host that it is meant for, so OpenAI's is no general default."""
    if settings.api_key_env:
        return settings.api_key_env
    if urlsplit(settings.base_url or "").hostname == "api.openai.com":
        return "OPENAI_API_KEY"
    return f"GENPILOT_{name.upper()}_API_KEY"


def api_key(name: str, settings: ModelSettings) -> str | None:
    if not settings.api_key_secret:
        return os.environ.get(key_variable(name, settings), "").strip() or None
    try:
        from google.cloud.secretmanager import SecretManagerServiceClient

        reply = SecretManagerServiceClient().access_secret_version(name=settings.api_key_secret)
    except Exception as error:
        raise JobError(
            f"The secret {settings.api_key_secret} cannot be read: {error}. The worker needs "
            "genpilot[gcp] and the role roles/secretmanager.secretAccessor."
        ) from None
    return str(reply.payload.data.decode().strip())
