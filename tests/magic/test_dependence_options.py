"""--groups, --time and --assume-independent."""

import pytest

from tests.widgets.client import request_panel

ORDERS = """
rng = np.random.default_rng(0)
customer = np.repeat(np.arange(60), 5)
orders = pd.DataFrame(rng.normal(size=(60, 3))[customer], columns=["a", "b", "total"])
orders = orders.assign(buyer=customer, total=orders.total + rng.normal(size=300) / 2)
"""


@pytest.mark.parametrize(
    ("option", "argument", "assumption"),
    [
        ("--groups buyer", "groups='buyer'", "clusters by buyer"),
        ("--groups customer", "groups=customer", "clusters as declared"),
        ("--time buyer", "time='buyer'", "serial by buyer"),
        ("--assume-independent", "assume_independent=True", "independent rows"),
    ],
)
def test_option_reaches_header_and_code(notebook, option, argument, assumption):
    explorer = notebook(ORDERS).run_line_magic("xi", f"orders --target total {option}")
    assert explorer._page["dependence"]["options"][0] == assumption
    assert f"xw.explain(orders, 'total', {argument})" in request_panel(explorer, "code")["text"]


def test_header_selection_replaces_the_option_in_code(notebook):
    explorer = notebook(ORDERS).run_line_magic("xi", "orders --target total --assume-independent")
    index = explorer._page["dependence"]["options"].index("clusters by buyer")
    explorer._run_command("assume", {"index": index})
    code = request_panel(explorer, "code")["text"]
    assert "xw.explain(orders, 'total', groups=orders['buyer'])" in code


def test_unknown_column_is_an_error(notebook):
    with pytest.raises(ValueError, match=r"groups.*'byer'.*buyer"):
        notebook(ORDERS).run_line_magic("xi", "orders --target total --groups byer")
