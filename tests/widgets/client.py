"""Sends requests to an explorer as its page does."""

import json
import time

from xi_widgets.widgets.page import build_request

TIMEOUT_SECONDS = 120


def poll_until(poll, predicate, timeout=TIMEOUT_SECONDS):
    """Call `poll` until its result satisfies `predicate`, and return that result."""
    deadline = time.monotonic() + timeout
    while not predicate(result := poll()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"predicate is still false after {timeout} s; last result: {result}")
    return result


def request_panel(explorer, panel_id, **state):
    """Return the panel's response. Both directions pass through JSON, as on the wire."""
    replies = []
    explorer.send = replies.append
    request = build_request(explorer._page, panel_id, explorer._state | state)
    message = {
        "id": "1",
        "clientId": "test",
        "queue": "main",
        "requests": [json.loads(json.dumps(request))],
        "cachedSpecNames": [],
    }

    def send_poll_message():
        explorer._handle_message(explorer, message, [])
        return replies.pop()

    reply = poll_until(send_poll_message, lambda reply: "progress" not in reply)
    [(_, response)] = json.loads(json.dumps(reply, allow_nan=False))["responses"]
    return response


def get_figure_data(response, dataset="data"):
    return response["figures"][0]["data"][dataset]
