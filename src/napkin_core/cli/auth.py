"""`napkin auth`: signs in to BigQuery, and keeps the credentials."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from napkin_core.common.errors import UsageError


def add_auth(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "-C",
        "--credentials-file",
        metavar="FILE",
        type=Path,
        help="a service account's key, a user's credentials, or a desktop OAuth client",
    )
    source.add_argument("--reset", action="store_true", help="forget the kept credentials")
    add = parser.add_argument
    add("--credentials-db", metavar="FOLDER", type=Path, help="where they are kept")
    add(
        "--callback-http-port",
        metavar="PORT",
        type=int,
        default=0,
        help="where the browser comes back to (default: any free port)",
    )
    add("--no-browser", action="store_true", help="only print the address to sign in at")
    parser.set_defaults(run=auth)


def auth(options: argparse.Namespace) -> None:
    try:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request

        from napkin_core.warehouses.bigquery import credentials as google
    except ImportError:
        raise UsageError("this needs google-auth: pip install 'pytest-napkin[bigquery]'") from None
    kept, given = google.kept_file(options.credentials_db), options.credentials_file
    if options.reset:
        print(f"removed {kept}" if kept.exists() else "no credentials are kept")
        kept.unlink(missing_ok=True)
        return
    content = google.read_json(given, options.redactor) if given else {}
    try:
        if "installed" in content:
            content = _sign_in(content, google.SCOPES, options)
            credentials = google.from_content(content, given)
        else:
            credentials = google.find_credentials(given, options.credentials_db, options.redactor)
            credentials.refresh(Request())
    except GoogleAuthError as error:
        raise UsageError(f"Google did not accept the credentials: {error.args[0]}") from None
    who = getattr(credentials, "service_account_email", "a user")
    if given:
        google.keep(content, kept)
    source = f"are kept in {kept}" if kept.exists() else "are this machine's default"
    print(f"The credentials of {who} work, and {source}")


def _sign_in(
    client: dict[str, Any], scopes: list[str], options: argparse.Namespace
) -> dict[str, Any]:
    from google_auth_oauthlib.flow import InstalledAppFlow
    from oauthlib.oauth2 import OAuth2Error

    # Otherwise it raises if the user grants BigQuery and not Drive.
    os.environ.setdefault("OAUTHLIB_RELAX_TOKEN_SCOPE", "1")
    try:
        credentials = InstalledAppFlow.from_client_config(client, scopes).run_local_server(
            "127.0.0.1",
            port=options.callback_http_port,
            open_browser=not options.no_browser,
            authorization_prompt_message="Sign in at {url}",
            prompt="consent",
        )
    except (OAuth2Error, OSError, OverflowError, ValueError) as error:
        raise UsageError(f"cannot sign in: {error}") from None
    content = json.loads(credentials.to_json(["token", "expiry"]))
    return {"type": "authorized_user", **content, "scopes": credentials.granted_scopes or scopes}
