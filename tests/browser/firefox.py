"""A headless Firefox driven over WebDriver BiDi, since Playwright drives only its own build."""

import base64
import json
import shutil
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.browser.servers import HOST, find_free_port, run_listener
from tests.widgets.client import TIMEOUT_SECONDS, poll_until


class Firefox:
    """One tab. `errors` collects its uncaught exceptions and console errors."""

    def __init__(self, connection):
        self._connection, self._message_ids, self.errors = connection, count(), []
        self.send_command("session.new", capabilities={})
        self.send_command("session.subscribe", events=["log.entryAdded"])
        self.context = self.send_command("browsingContext.create", type="tab")["context"]

    def send_command(self, method, **parameters):
        message = {"id": next(self._message_ids), "method": method, "params": parameters}
        self._connection.send(json.dumps(message))
        while (reply := json.loads(self._connection.recv(TIMEOUT_SECONDS)))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open_file(self, path):
        self.send_command(
            "browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete"
        )

    def evaluate(self, expression):
        """Return the value of a JavaScript `expression`, which must be a primitive."""
        target = {"context": self.context}
        reply = self.send_command(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def wait_until(self, expression):
        poll_until(lambda: self.evaluate(expression), bool)

    def print_to_pdf(self):
        reply = self.send_command("browsingContext.print", context=self.context)
        return base64.b64decode(reply["data"])


@contextmanager
def run_firefox(home, fallback_executable):
    """Yield a `Firefox` with a new profile in `home`, which resolves no host name."""
    (profile := home / "profile").mkdir()
    (profile / "user.js").write_text(
        'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
    )
    executable = shutil.which("firefox-esr") or shutil.which("firefox") or fallback_executable
    port = find_free_port()
    command = [executable, "--headless", "--profile", profile, f"--remote-debugging-port={port}"]
    url = f"ws://{HOST}:{port}/session"
    with (
        run_listener(command, home, port),
        connect(url, max_size=None, proxy=None, open_timeout=TIMEOUT_SECONDS) as connection,
    ):
        yield Firefox(connection)
