"""API keys. They are read on the worker, and are never part of the settings."""

import os
from urllib.parse import urlsplit

from genpilot.configs.settings import ModelSettings
from genpilot.ports import JobError

# A provider's own variable is read only for its own host.
PROVIDERS = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
}


def provider_variable(settings: ModelSettings) -> str | None:
    return PROVIDERS.get(urlsplit(settings.base_url or "").hostname or "")


def key_variable(name: str, settings: ModelSettings) -> str:
    names = [*filter(None, [provider_variable(settings)]), f"GENPILOT_{name.upper()}_API_KEY"]
    return settings.api_key_env or next(filter(os.environ.get, names), names[0])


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
