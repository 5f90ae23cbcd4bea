"""A store's URL, with its passwords taken out before a driver or a message can see them."""

from __future__ import annotations

import re
from urllib.parse import unquote

from msgspec import Struct

# People paste passwords without escaping them, so a ? may be part of one. The query begins at a parameter that a
# driver knows, or at any parameter that follows a whole address.
_KNOWN = (
    r"(?:host|hostaddr|port|user|username|db|dbname|password|passfile|options|service|protocol|assume_durable"
    r"|(?:ssl|gss|keepalives|socket_|target_|connect_|application_|client_|channel_|require|oauth_|scram_)\w*)="
)
_PARAMETER = f"(?i)[?&]{_KNOWN}"
_SECRET_KEY = "(?i)pass(?!file)|pwd|secret|token|scram_"
_HOSTS = re.compile(r"(?:(?:\[[^\]]*\]|[^:,\[]*)(?::\d{0,5})?(?:,|$))+")
_GARBLED_URL = r"(?is)\s*(postgres(?:ql)?|rediss?|valkeys?)(?::|//)|.*?:/[^/]*:.*@"
_NO_LOGIN = re.compile(r"[^:@/?]*[/?]")
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]+)(?::\d{1,5})?"
_BEFORE_ANY_QUERY = rf"(?:[^?]*@)?{_HOST}(?:,{_HOST})*(?:/[^?@]*)?(?=\?(?:[a-z_]|[A-Z][A-Za-z_]{{2}})[^=@]*=)"
_CONNECTION_KEYWORD = r"(?:host|hostaddr|server|dbname|database|service|port|user(?:name| id)?|sslmode)\s*="
_NO_SCHEME = (
    r"(?is)[^/:]*:.*@."  # me:PASSWORD@host/db
    r"|(?:[\w.-]+@)?[\w.-]+:\d{4,5}(?:/\w*)?$"  # localhost:5432/db
    r"|\s*(?:host|hostaddr|dbname|service)\s*="  # libpq's other form
    rf"|\s*{_CONNECTION_KEYWORD}.*[\s;]{_CONNECTION_KEYWORD}"
)
_KEYWORD_PASSWORD = r"(?i)(?:^|[\s;])(?:ssl)?password\s*="


class Url(Struct, frozen=True):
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
    scheme = scheme.strip().lower()
    is_redis = scheme.startswith(("redis", "valkey"))
    login, rest = _split_at_host(rest, is_redis)
    user, colon, password = login.partition(":")
    if is_redis and not colon:  # as redis-cli reads it
        password = user
        user = ""
    secrets = {"password": unquote(password)} if password else {}
    place, _, query = rest.partition("?")
    if not _HOSTS.fullmatch(place.partition("/")[0]) or _has_password_keyword(place) or "&" in place:
        return Url(scheme, f"{scheme}://…", secrets, well_formed=False)
    public = f"{scheme}://"
    if user:
        public += user.replace("@", "%40") + "@"
    public += place
    if query := query and _without_secrets(query, secrets):
        # With no slash before it, libpq would take an @ in the query for the end of a login.
        public += "?" + (query if "/" in place else query.replace("@", "%40"))
    return Url(scheme, public, secrets, well_formed=True)


def _has_password_keyword(text: str) -> bool:
    return "=" in text and re.search(_KEYWORD_PASSWORD, text) is not None


def _split_at_host(rest: str, is_redis: bool) -> tuple[str, str]:
    """The login, and all from the host on. The last @ before the query divides them."""
    if not is_redis and _NO_LOGIN.match(rest):
        return "", rest
    ends = [len(rest)]
    if "=" in rest and (parameter := re.search(_PARAMETER, rest)):
        ends.append(parameter.start())
    if "?" in rest and (address := re.match(_BEFORE_ANY_QUERY, rest)):
        ends.append(address.end())
    at = rest.rfind("@", 0, min(ends))
    return rest[: max(at, 0)], rest[at + 1 :]


def _without_secrets(query: str, secrets: dict[str, str]) -> str:
    """Move the secret parameters into `secrets`. One goes on, past any &, until a parameter that is known."""
    kept = []
    secret = None
    for pair in query.split("&"):
        key, _, value = pair.partition("=")
        if secret and not re.match(_PARAMETER, f"&{pair}"):
            secrets[secret] += f"&{unquote(pair)}"
        elif re.search(_SECRET_KEY, unquote(pair.rpartition("=")[0])):
            secret = unquote(key).lower()
            secrets[secret] = unquote(value)
        else:
            secret = None
            kept.append(pair)
    return "&".join(filter(None, kept))


def is_garbled(address: str) -> bool:
    """Whether text with no `://` was meant for a server. As a folder's name it could show a password."""
    return bool(re.match(_GARBLED_URL, address) or re.match(_NO_SCHEME, address) or _has_password_keyword(address))


def redacted(address: str) -> str:
    """A path as it is, or a URL without its passwords, however badly it is formed."""
    if "://" in address:
        return parse(address).public
    return "(a malformed address)" if is_garbled(address) else address
