"""Google credentials: those given, else those that `napkin auth` has kept, else the machine's."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import google.auth
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request
from google.oauth2 import credentials as user
from google.oauth2 import service_account

from napkin_core.common.redaction import Redactor
from napkin_core.diagnostics import UsageError

SCOPES = [
    "https://www.googleapis.com/auth/bigquery",
    # A table over a Google Sheet is read with the caller's own access to Drive.
    "https://www.googleapis.com/auth/drive.readonly",
]

_SECRETS = ("private_key", "client_secret", "refresh_token", "token")
_READERS: dict[str, Any] = {
    "service_account": service_account.Credentials.from_service_account_info,
    "authorized_user": user.Credentials.from_authorized_user_info,
}


def kept_file(folder: Path | None) -> Path:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return (folder or home / "napkin") / "bigquery.json"


def keep(content: dict[str, Any], file: Path) -> None:
    """The file is its owner's alone from its first byte, and replaces the old one whole."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            json.dump(content, draft)
        Path(draft.name).replace(file)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def read_json(file: Path, redactor: Redactor) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise UsageError(f"{file} is not a JSON file of Google credentials")
    for part in (content, content.get("installed")):
        redactor.add(part.get(key) for key in _SECRETS if isinstance(part, dict))
    return content


def from_content(content: dict[str, Any], file: Path) -> Credentials:
    """Other kinds may name a program to run, so they come only by Google's own variable."""
    kind = str(content.get("type"))
    if kind not in _READERS:
        message = f"{file} is neither a service account's key nor a user's credentials"
        raise UsageError(f"{message}; give other kinds by GOOGLE_APPLICATION_CREDENTIALS")
    try:
        # A user's token keeps the scopes that it was granted.
        scopes = SCOPES if kind == "service_account" else None
        found: Credentials = _READERS[kind](content, scopes=scopes)
    except (ValueError, GoogleAuthError) as error:
        raise UsageError(f"cannot use {file}: {error.args[0]}") from None
    return found


def find_credentials(given: Path | None, folder: Path | None, redactor: Redactor) -> Credentials:
    file = given or kept_file(folder)
    if not given and file.exists() and os.name == "posix" and file.stat().st_mode & 0o077:
        raise UsageError(f"others can read {file}; chmod 600 it, or run `napkin auth` again")
    if given or file.exists():
        return from_content(read_json(file, redactor), file)
    try:
        return google.auth.default(SCOPES)[0]
    except GoogleAuthError:
        raise UsageError("there are no Google credentials; run `napkin auth`, or give -C") from None


def sign_in(
    given: Path | None, folder: Path | None, redactor: Redactor, port: int, opens_browser: bool
) -> str:
    """Has Google accept the credentials, keeps those that were given, and says whose they are."""
    content = read_json(given, redactor) if given else {}
    try:
        if given and "installed" in content:
            content = _ask_the_user(content, port, opens_browser)
            credentials = from_content(content, given)
        else:
            credentials = find_credentials(given, folder, redactor)
            credentials.refresh(Request())
    except GoogleAuthError as error:
        raise UsageError(f"Google did not accept the credentials: {error.args[0]}") from None
    if given:
        keep(content, kept_file(folder))
    return str(getattr(credentials, "service_account_email", "a user"))


def _ask_the_user(client: dict[str, Any], port: int, opens_browser: bool) -> dict[str, Any]:
    from google_auth_oauthlib.flow import InstalledAppFlow
    from oauthlib.oauth2 import OAuth2Error

    # Otherwise it raises if the user grants BigQuery and not Drive.
    os.environ.setdefault("OAUTHLIB_RELAX_TOKEN_SCOPE", "1")
    try:
        credentials = InstalledAppFlow.from_client_config(client, SCOPES).run_local_server(
            "127.0.0.1",
            port=port,
            open_browser=opens_browser,
            authorization_prompt_message="Sign in at {url}",
            prompt="consent",
        )
    except (OAuth2Error, OSError, OverflowError, ValueError) as error:
        raise UsageError(f"cannot sign in: {error}") from None
    content = json.loads(credentials.to_json(["token", "expiry"]))
    return {"type": "authorized_user", **content, "scopes": credentials.granted_scopes or SCOPES}
