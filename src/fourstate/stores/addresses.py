"""A store's URL, with its passwords taken out before a driver or a message can see them."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# People paste passwords without escaping them, so only a parameter that a driver knows ends one.
_KNOWN = (
    r"(?:host|hostaddr|port|user|username|db|dbname|password|passfile|options|service|protocol|assume_durable"
    r"|(?:ssl|gss|keepalives|socket_|target_|connect_|application_|client_|channel_|require|oauth_|scram_)\w*)="
)
_PARAMETER = re.compile(f"[?&]{_KNOWN}", re.IGNORECASE)
_SECRET_KEY = re.compile("pass(?!file)|pwd|secret|token|scram_", re.IGNORECASE)
_HOSTS = re.compile(r"(?:(?:\[[^\]]*\]|[^:,\[]*)(?::\d{0,5})?(?:,|$))+")
_GARBLED_URL = re.compile(r"\s*(postgres(?:ql)?|rediss?|valkeys?)(?::|//)|.*?:/[^/]*:.*@", re.IGNORECASE | re.DOTALL)
_KEYWORD_PASSWORD = re.compile(r"(?:^|[\s;])(?:ssl)?password\s*=", re.IGNORECASE)


class Url(NamedTuple):
    scheme: str
    public: str  # the URL without its secrets
    secrets: dict[str, str]  # by parameter name
    well_formed: bool

    def scrub(self, text: object) -> str:
        """The first line of a driver's or a server's words, which may quote what they were sent."""
        words = str(text)
        for secret in filter(None, self.secrets.values()):
            words = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", words)
        return " ".join(words.strip().partition("\n")[0].split())


def parse(address: str) -> Url:
    scheme, _, rest = address.partition("://")
    scheme, secrets = scheme.strip().lower(), {}
    parameter = _PARAMETER.search(rest)
    at = rest.rfind("@", 0, parameter.start() if parameter else None)
    user, colon, password = rest[: max(at, 0)].partition(":")
    if not colon and scheme.startswith(("redis", "valkey")):
        user, password = "", user  # as redis-cli reads it
    if password:
        secrets["password"] = unquote(password)
    place, _, query = rest[at + 1 :].partition("?")
    if not _HOSTS.fullmatch(place.partition("/")[0]) or _KEYWORD_PASSWORD.search(place) or "&" in place:
        return Url(scheme, f"{scheme}://…", secrets, well_formed=False)
    kept, secret_key = [], ""
    for pair in query.split("&"):
        key, _, value = pair.partition("=")
        if secret_key and not _PARAMETER.match(f"&{pair}"):
            secrets[secret_key] += f"&{unquote(pair)}"
        elif secret_key := unquote(key).lower() if _SECRET_KEY.search(unquote(pair.rpartition("=")[0])) else "":
            secrets[secret_key] = unquote(value)
        elif pair:
            kept.append(pair)
    login = f"{user.replace('@', '%40')}@" if user else ""
    return Url(scheme, f"{scheme}://{login}{place}{'?' * bool(kept)}{'&'.join(kept)}", secrets, well_formed=True)


def is_garbled(address: str) -> bool:
    """Whether text with no `://` was meant for a server. As a folder's name it would show its password."""
    return bool(_GARBLED_URL.match(address) or _KEYWORD_PASSWORD.search(address))


def redacted(address: str) -> str:
    """A path as it is, or a URL without its passwords, however badly it is formed."""
    if "://" in address:
        return parse(address).public
    return "(a malformed address)" if is_garbled(address) else address
