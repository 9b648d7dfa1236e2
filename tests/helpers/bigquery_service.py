"""A proxy on loopback in front of BigQuery's emulator, and a fake of what the emulator lacks."""

import json
import re
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DAY = 24 * 3600 * 1000
NO_BILLING = "Billing has not been enabled for this project. DML queries are not allowed."


@contextmanager
def proxy_to(bigquery_port):
    """Notes each request, and lets `answer` stand in for the emulator. It also gives tokens."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append((self.headers.get("Authorization"), body.decode()))
            status, answer = server.answer(self.path, body.decode(), lambda: self.forward(body))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode() if status != 204 else b"")

        def forward(self, body):
            if self.path == "/token":
                return 200, {"access_token": "pass", "refresh_token": "canary", "expires_in": 3600}
            url = f"http://127.0.0.1:{bigquery_port}{self.path}"
            request = urllib.request.Request(url, body or None, method=self.command)
            try:
                response = urllib.request.urlopen(request)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                return response.status, json.loads(response.read() or "{}")

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer = [], lambda path, body, forward: forward()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def jobs(proxy):
    return [json.loads(body) for _, body in proxy.seen if '"configuration"' in body]


def refusal(status, reason, message):
    errors = [{"reason": reason, "message": message}]
    return status, {"error": {"code": status, "message": message, "errors": errors}}


def queries(proxy):
    found = (job["configuration"].get("query") for job in jobs(proxy))
    return [each["query"] for each in found if each]


def query_in(body):
    return json.loads(body)["configuration"]["query"]["query"] if '"query": {' in body else ""


def days_from_now(milliseconds):
    return round((int(milliseconds) - time.time() * 1000) / DAY)


class DocumentedService:
    """An `answer` for the proxy. It follows Google's documentation, for the dataset `main`."""

    SETTINGS = ("expirationTime", "requirePartitionFilter", "tableConstraints")

    def __init__(self, client):
        self._client = client
        self.settings = defaultdict(dict)
        """By table, the keys of its resource that the emulator does not keep."""
        self.fields = defaultdict(dict)
        """By table, those of its first column."""
        self.grants = defaultdict(list)
        self.true_policies = defaultdict(list)
        """Row access policies that show every row. The emulator runs no DML under a policy."""
        self.default_days = None
        self.has_billing = self.may_grant = self.may_list_policies = self.has_true_filter = True

    def __call__(self, path, body, forward):
        path = urlsplit(path).path
        if found := re.search(r"/main/tables/(\w+)(.*)", path):
            return self._about_table(*found.groups(), json.loads(body or "{}"), forward)
        if path.endswith("/datasets/main") and self.default_days:
            status, dataset = forward()
            return status, dataset | {"defaultTableExpirationMs": str(self.default_days * DAY)}
        sql = query_in(body) if path.endswith("/jobs") else ""
        if not self.has_billing and re.match("MERGE|INSERT|DELETE|UPDATE", sql):
            return refusal(403, "billingNotEnabled", NO_BILLING)
        if re.search(r"CAST\([^()]* AS (BIGNUMERIC|NUMERIC|STRING)\(", sql):
            return refusal(400, "invalidQuery", "Parameterized types are not allowed in CAST")
        status, answer = forward()
        if made := re.match(r"CREATE (?:OR REPLACE )?(?:TABLE|VIEW) main\.(\w+)", sql):
            self._start_afresh(made[1], sql)
        read = re.search(r"FROM main\.(\w+)", sql)
        if read and status == 200 and not self.may_list_policies and self.policies(read[1]):
            answer["statistics"]["rowLevelSecurityStatistics"] = {"rowLevelSecurityApplied": True}
        return status, answer

    def policies(self, table):
        path = f"/projects/{self._client.project}/datasets/main/tables/{table}/rowAccessPolicies"
        found = self._client._connection.api_request("GET", path)["rowAccessPolicies"]
        return [policy["rowAccessPolicyReference"]["policyId"] for policy in found]

    def _start_afresh(self, table, sql):
        for state in (self.settings, self.fields, self.grants, self.true_policies):
            state.pop(table, None)
        for name in self.policies(table) if "REPLACE TABLE" in sql else ():
            self._client.query(f"DROP ROW ACCESS POLICY {name} ON main.{table}").result()
        if written := re.search(r"expiration_timestamp = TIMESTAMP '(.*?)'", sql):
            seconds = datetime.fromisoformat(written[1]).timestamp()
        elif days := re.search(r"expiration_timestamp.*INTERVAL (\d+) DAY", sql):
            seconds = time.time() + int(days[1]) * 24 * 3600
        elif self.default_days:
            seconds = time.time() + self.default_days * 24 * 3600
        else:
            return
        self.settings[table]["expirationTime"] = str(int(seconds * 1000))

    def _about_table(self, table, ending, request, forward):
        if ending == ":setIamPolicy":
            self.grants[table] = request["policy"]["bindings"]
        if ending.endswith("IamPolicy"):
            return 200, {"bindings": self.grants[table], "etag": "ACAB"}
        if ending == ":testIamPermissions":
            return 200, request if self.may_grant else {}
        is_listing, is_reading = ending == "/rowAccessPolicies", ending == "/data"
        if (is_listing and not self.may_list_policies) or (is_reading and not self.has_true_filter):
            return refusal(403, "accessDenied", "Access Denied")
        if is_listing and self.true_policies[table]:
            named = (
                {"rowAccessPolicyReference": {"policyId": n}} for n in self.true_policies[table]
            )
            return 200, {
                "rowAccessPolicies": [each | {"filterPredicate": "TRUE"} for each in named]
            }
        self.settings[table] |= {key: request[key] for key in self.SETTINGS if key in request}
        status, found = forward()
        if status == 200 and not ending:
            found |= {key: value for key, value in self.settings[table].items() if value}
            found["schema"]["fields"][0] |= self.fields[table]
        return status, found
