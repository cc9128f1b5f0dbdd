import re
from pathlib import Path
from typing import is_typeddict

from xi_widgets.widgets import messages

PROTOCOL_PATH = Path(__file__).parents[2] / "js" / "src" / "protocol.ts"


def test_python_messages_have_the_fields_of_the_typescript_interfaces():
    source = PROTOCOL_PATH.read_text(encoding="utf-8")
    expected = {}
    for name, base, body in re.findall(
        r"interface (\w+)(?: extends (\w+))? \{(.*?)\n\}", source, re.DOTALL
    ):
        expected[name] = {*re.findall(r"^  (\w+)\??:", body, re.MULTILINE), *expected.get(base, ())}
    del expected["KernelClient"]
    assert expected == {
        name: set(value.__annotations__)
        for name, value in vars(messages).items()
        if is_typeddict(value)
    }
