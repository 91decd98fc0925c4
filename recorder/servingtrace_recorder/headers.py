"""The two headers that are recorded. Both are a client's text."""

from __future__ import annotations

import hmac
import re

from .settings import Settings

MAX_TENANT = 128

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_CREDENTIAL_HEADER = re.compile(
    r"authoriz|authentic|auth$|cookie|key|token|secret|passw|credential|session|signature|jwt|assertion|bearer"
)
# A scheme, a JSON web token, a known kind of key, or a run of characters too long for a name or a UUID.
_CREDENTIAL_VALUE = re.compile(r"^(?i:bearer|basic|digest|token) |eyJ[\w-]+\.|^(sk[-_]|hf_)|[A-Za-z0-9+/]{24}")


def traceparent(value: str | None) -> str | None:
    """Only what has the right form is recorded."""
    match = _TRACEPARENT.match(value) if value else None
    return match[0] if match else None


def tenant(value: bytes, settings: Settings) -> str | None:
    """Returns the value, or a keyed hash of one that may be a credential or is too long."""
    text = value.decode(errors="replace")
    if not text:
        return None
    if len(text) > MAX_TENANT or _CREDENTIAL_HEADER.search(settings.tenant_header) or _CREDENTIAL_VALUE.search(text):
        return "hash-" + hmac.new(settings.salt.encode(errors="replace"), value, "sha256").hexdigest()[:12]
    return text
