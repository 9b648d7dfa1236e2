"""Finds passwords and tokens by where they stand in a URL or a connection string.

Each pattern either consumes what it reads or reads a bounded length, so the work is linear.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_KEYS = ("api", "access", "account", "client", "server", "private", "secret")
_LONG_NAMES = (
    *"password passwd passphrase secret token signature credential credentials".split(),
    *(f"{kind}{gap}key" for kind in _KEYS for gap in ("", "_", "-")),
)
"""Each may have a prefix, as `sslpassword` has."""
_SHORT_NAMES = ("pass", "pwd", "sig")
_SECRET_NAME = rf"(?:[\w-]{{0,30}}(?:{'|'.join(_LONG_NAMES)})|{'|'.join(_SHORT_NAMES)})"
_LIBPQ_NAME = (
    r"(?:host(?:addr)?|port|dbname|database|user|uid|server|service|options|ssl[a-z_]{1,30}"
    r"|application_name|connect_timeout|client_encoding|channel_binding|target_session_attrs"
    r"|keepalives\w{0,9}|tcp_user_timeout|gss[a-z]{1,12}|krbsrvname|passfile|require_?[a-z]{1,9}"
    r"|load_balance_hosts|replication|driver|dsn|user id|username|data source|initial catalog)"
)

_LOGIN = re.compile(r"""://(?P<user>[^\s:/",]{0,200}):(?P<rest>(?:(?!://)\S)*)""")
_WEB_ADDRESS = re.compile(r"(?:(?<=http)|(?<=https))://[^\s:/@]+:\d{1,5}/")
# People also write a database's password with spaces in it.
_DATABASE_LOGIN = re.compile(
    r"(?:postgres|postgresql|redshift)(?:\+\w{1,20})?://[^\s:/]{0,200}:"
    r"(?P<value>(?!\d{1,5}\b)[^\s@]{0,200} [^\n@]{0,200}(?:@[^\s@]{0,200}){0,9})@",
    re.I,
)
_PORT = re.compile(r"\d{1,5}(?!\w)")
# A quote is part of the value unless it looks like the end of a literal around the URL.
_PARAMETER = re.compile(
    rf"""[?&;]{_SECRET_NAME}=(?P<value>(?:[^\s&;'"]|['"]{{1,2}}(?=[^\s&;'",:)\]}}|+<]))++)""", re.I
)
_PAIR = re.compile(
    rf"(?<![\w.?&-])(?:(?P<secret>{_SECRET_NAME})|{_LIBPQ_NAME}) ?= ?"
    r"""(?P<value>'(?:[^'\\\n]|\\.|''){0,2000}+'|(?:[^\s;"]|"(?=\w))++)""",
    re.I,
)
_URL_SETTING = re.compile(r"""(?:_url|--uri|-connection-string)\w{0,9}["']?[:=] {0,9}["']?$""")
# A line that sets a URL in a spec. The URL's ends are known there, even if it is mistyped.
_URL_LINE = re.compile(
    r"""^[ \t]*["']?(?:db|metadata)_ur\w{1,9}["']?:[ \t]*["']?"""
    r"""(?P<url>(?<=").*(?=")|(?<=').*(?=')|(?:(?! #).)*)""",
    re.M,
)
_WHOLE_LOGIN = re.compile(r"(?!duckdb:|sqlite:)(?:[\w+]+:?/+)?[^:/?=]*:(?!//)(?P<value>[^?]*)@")
_WHOLE_PARAMETER = re.compile(
    rf"(?<![\w-]){_SECRET_NAME} ?= ?(?P<value>'(?:[^'\\]|\\.)*+'|.+?(?=[\s&;][\w-]{{1,40}} ?=|$))",
    re.I,
)
_PLACEHOLDER = re.compile(r"\$\{\w+\}|\{\{.*|%")


def password_spans(text: str) -> list[Span]:
    """`${NAME}`, `{{ name }}` and the `%` of a LIKE stand for a password, and are none."""
    spans: list[Span] = []
    for line in _URL_LINE.finditer(text) if "_ur" in text else ():
        at = line.start("url")
        spans += ((at + start, at + end) for start, end in spans_in_url(line["url"]))
    if "://" in text:
        spans += _in_logins(text)
    if "=" in text and _may_assign_a_secret(text):
        spans += (found.span("value") for found in _PARAMETER.finditer(text))
        spans += _in_pairs(text)
    return [(start, end) for start, end in spans if not _PLACEHOLDER.fullmatch(text, start, end)]


def spans_in_url(url: str) -> list[Span]:
    """Where a text is one URL or connection string, a password may hold spaces, `;` and `&`."""
    found = [_WHOLE_LOGIN.match(url), *_WHOLE_PARAMETER.finditer(url)]
    spans = [each.span("value") for each in found if each and each["value"]]
    return [(start, end) for start, end in spans if not _PLACEHOLDER.fullmatch(url, start, end)]


def _may_assign_a_secret(text: str) -> bool:
    """Looks only before each `=`, which is far quicker than trying the patterns everywhere."""
    names = _LONG_NAMES + _SHORT_NAMES
    return any(part.rstrip().endswith(names) for part in text.lower().split("=")[:-1])


def _in_logins(text: str) -> Iterator[Span]:
    for login in _LOGIN.finditer(text):
        password = login["rest"].rpartition("@")[0]
        # As in "http://host:80","a@b" and in postgres://me@host:5432/db?user=a@b.
        is_port = _PORT.match(password) and ("@" in login["user"] or set(password) & set("'\""))
        if password and not is_port and not _WEB_ADDRESS.match(text, login.start()):
            yield login.start("rest"), login.start("rest") + len(password)
    yield from (login.span("value") for login in _DATABASE_LOGIN.finditer(text))


def _in_pairs(text: str) -> Iterator[Span]:
    """As in `dbname=shop password=x`. A pair on its own may be SQL, and so is left alone."""
    pairs = list(_PAIR.finditer(text))

    def are_adjacent(first: int) -> bool:
        if first < 0 or first + 1 >= len(pairs):
            return False
        left, right = pairs[first], pairs[first + 1]
        between = text[left.end() : right.start()]
        return not between.strip(" ;") and not left["value"].endswith(",")

    for number, pair in enumerate(pairs):
        if pair["secret"]:
            is_setting = _URL_SETTING.search(text, max(pair.start() - 30, 0), pair.start())
            if is_setting or are_adjacent(number - 1) or are_adjacent(number):
                yield pair.span("value")
