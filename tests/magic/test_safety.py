"""The namespace search runs no user code, and its memory use is independent of data size."""

import tracemalloc

from tests.magic.cells import TYPICAL_NOTEBOOK, execute_cells
from xi_widgets.magic.matching import Constraints, find_best_match
from xi_widgets.magic.namespace import NamespaceIndex

SIDE_EFFECT_OBJECTS = """
from sklearn.base import BaseEstimator
side_effects = []

def make_spy(name):
    def record_and_raise(*args, **kwargs):
        side_effects.append(name)
        raise RuntimeError(name)
    return record_and_raise

METHODS = "__getattr__ __len__ __repr__ __str__ __iter__ __bool__ __eq__ __hash__ __array__ __dir__"
PROPERTIES = "__class__ __dict__ shape columns classes_ n_features_in_ feature_names_in_ predict"
spies = {name: make_spy(name) for name in METHODS.split()}
spies |= {name: property(make_spy(name)) for name in PROPERTIES.split()}

Meta = type("Meta", (type,), {name: spies[name] for name in ("__getattr__", "__eq__", "__hash__")})
proxy = Meta("Proxy", (), spies | {"__getattribute__": make_spy("__getattribute__")})()
estimator = type("Estimator", (BaseEstimator,), spies)()
frame = type("Frame", (pd.DataFrame,), {"shape": spies["shape"], "__len__": make_spy("len")})(X)
array = np.zeros(100).view(type("Array", (np.ndarray,), {"shape": spies["shape"]}))
mapping = type("Mapping", (dict,), {"items": make_spy("items"), "__len__": make_spy("len")})()
in_a_list, in_a_dict = [proxy] * 100, {"model": proxy, "estimator": estimator}
in_an_array = np.empty(100, dtype=object)
for i in range(100):
    in_an_array[i] = proxy
in_a_pipeline = make_pipeline(StandardScaler())
in_a_pipeline.steps.append(("last", estimator))
generator = (side_effects.append("generator") for _ in range(100))
def predict(rows): side_effects.append("function")
side_effects.clear()
"""


def get_selected_names(namespace, sources):
    actual = find_best_match(NamespaceIndex(namespace, sources), Constraints())
    return [each.name for each in (*actual.rows, *actual.targets, *actual.models) if each]


def test_search_runs_no_user_code():
    namespace, sources = execute_cells(*TYPICAL_NOTEBOOK, SIDE_EFFECT_OBJECTS)
    assert get_selected_names(namespace, sources) == ["X_test", "y_test", "forest"]
    assert namespace["side_effects"] == []


def test_explorer_creation_runs_no_unselected_user_code(notebook):
    shell = notebook(*TYPICAL_NOTEBOOK, SIDE_EFFECT_OBJECTS)
    assert "Picked X_test, y_test and forest." in repr(shell.run_line_magic("xi", ""))
    assert shell.ev("side_effects") == []


def test_huge_objects_are_not_copied():
    large_objects_cell = """
    from scipy import sparse
    X_all = np.broadcast_to(0.0, (10**9, 3))
    y_all = np.broadcast_to(5, 10**9)
    counts = sparse.coo_array((10**9, 10**9))
    numbers = [0] * 3_000_000
    """
    namespace, sources = execute_cells(*TYPICAL_NOTEBOOK, large_objects_cell)
    tracemalloc.start()
    try:
        assert get_selected_names(namespace, sources) == ["X_test", "y_test", "forest"]
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_dask_collections_are_found_without_computing():
    import dask

    namespace, sources = execute_cells(
        *TYPICAL_NOTEBOOK[:3],
        """
        import dask.array as da, dask.dataframe as dd
        big = dd.from_pandas(df, npartitions=2).sort_values("sugar")
        unknown_length = da.ones((100, 7))[da.ones(100) > 0]
        del df, X, y, X_train, X_test, y_train, y_test
        """,
    )

    def fail_on_compute(*args, **kwargs):
        raise AssertionError("computed")

    with dask.config.set(scheduler=fail_on_compute):
        assert get_selected_names(namespace, sources) == ["big", "column quality", "forest"]
