"""Notebooks, each with the rows, target and model that %xi should find in it."""

from tests.magic.cells import DISTRACTOR_VARIABLES, FOREST, SPLIT, TABLE, TYPICAL_NOTEBOOK

HELD_OUT = ("X_test", "y_test")
ARRAYS = "A, b = df.to_numpy()[:, :3], df['quality'].to_numpy(); del df"
SCALED = """
scaler = StandardScaler()
X_train_s = scaler.fit_transform(X_train)
X_test_s = scaler.transform(X_test)
"""
TEXT_NOTEBOOK = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
reviews = [f"order {i} came {'late' if i % 4 else 'on time'}" for i in range(200)]
labels = ["bad" if i % 4 else "good" for i in range(200)]
X_train, X_test, y_train, y_test = train_test_split(reviews, labels)
m = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(X_train, y_train)
"""
UNAMBIGUOUS_CASES = {
    "lists of text": ((TABLE, TEXT_NOTEBOOK), (*HELD_OUT, "m")),
    "typical notebook": (TYPICAL_NOTEBOOK, (*HELD_OUT, "forest")),
    "equal equal_split": (
        (
            TABLE,
            SPLIT.replace("random_state", "test_size=0.5, random_state"),
            FOREST,
            DISTRACTOR_VARIABLES,
        ),
        (*HELD_OUT, "forest"),
    ),
    "uninformative names, unequal lengths": (
        (
            TABLE,
            ARRAYS,
            "p, q, r, s = train_test_split(A, b)",
            "m = RandomForestClassifier(2).fit(p, r)",
        ),
        ("q", "s", "m"),
    ),
    "short names": (
        (
            TABLE,
            ARRAYS,
            "Xte, Xtr, yte, ytr = A[:200], A[200:], b[:200], b[200:]",
            "m = LogisticRegression().fit(Xtr, ytr)",
        ),
        ("Xte", "yte", "m"),
    ),
    "fitted on scaled rows": (
        (TABLE, SPLIT, SCALED, "m = LogisticRegression().fit(X_train_s, y_train)"),
        ("X_test_s", "y_test", "m"),
    ),
    "a frame with its target": (
        (
            TABLE,
            "train, test = train_test_split(df)",
            "m = LogisticRegression().fit(train.drop(columns='quality'), train['quality'])",
        ),
        ("test", "column quality", "m"),
    ),
    "test before validation": (
        (
            TABLE,
            SPLIT,
            "X_train, X_val, y_train, y_val = train_test_split(X_train, y_train, test_size=100)",
            FOREST,
        ),
        (*HELD_OUT, "forest"),
    ),
    "test rows without labels": (
        (
            TABLE,
            SPLIT,
            "X_train, X_val, y_train, y_val = train_test_split(X_train, y_train, test_size=100)",
            FOREST,
            "del y_test",
        ),
        ("X_val", "y_val", "forest"),
    ),
    "a pipeline and its step": (
        (
            TABLE,
            SPLIT,
            SCALED,
            "step = LogisticRegression()",
            "pipe = make_pipeline(StandardScaler(), step).fit(X_train, y_train)",
        ),
        (*HELD_OUT, "pipe"),
    ),
    "a search and its best estimator": (
        (
            TABLE,
            SPLIT,
            "tree = DecisionTreeClassifier()",
            "search = GridSearchCV(tree, {'max_depth': [1, 2]}, cv=2).fit(X_train, y_train)",
            "best = search.best_estimator_",
        ),
        (*HELD_OUT, "search"),
    ),
    "a voting ensemble": (
        (
            TABLE,
            SPLIT,
            SCALED,
            "from sklearn.ensemble import VotingClassifier",
            "vote = VotingClassifier([('a', LogisticRegression())]).fit(X_train, y_train)",
        ),
        (*HELD_OUT, "vote"),
    ),
    "two names for one model": ((TABLE, SPLIT, FOREST, "model = forest"), (*HELD_OUT, "forest")),
    "a clustering": (
        (
            TABLE,
            SPLIT,
            FOREST,
            "from sklearn.cluster import KMeans; km = KMeans(2, n_init=1).fit(X_train)",
        ),
        (*HELD_OUT, "forest"),
    ),
    "a regressor": (
        (
            TABLE,
            SPLIT,
            "m = LinearRegression().fit(X_train, y_train)",
            "y_hat = m.predict(X_test); residuals = y_test - y_hat",
        ),
        (*HELD_OUT, "m"),
    ),
    "LightGBM": (
        (
            TABLE,
            SPLIT,
            SCALED,
            "from lightgbm import LGBMClassifier; spare = LGBMClassifier()",
            "m = LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1).fit(X_train, y_train)",
        ),
        (*HELD_OUT, "m"),
    ),
    "XGBoost, on encoded labels": (
        (
            TABLE,
            SPLIT,
            "from xgboost import XGBClassifier; spare = XGBClassifier()",
            "y_test_coded = y_test - 5",
            "m = XGBClassifier(n_estimators=2, n_jobs=1).fit(X_train, y_train - 5)",
        ),
        ("X_test", "y_test_coded", "m"),
    ),
    "a user-defined model": (
        (
            TABLE,
            SPLIT,
            "class Rule:\n    def predict(self, X): return 5 + (X['sugar'] > 0)\nrule = Rule()",
        ),
        (*HELD_OUT, "rule"),
    ),
    "polars": (
        (
            TABLE,
            SPLIT,
            FOREST,
            "import polars as pl; X_test, y_test = pl.from_pandas(X_test), pl.Series(y_test)",
        ),
        (*HELD_OUT, "forest"),
    ),
    "pyarrow": (
        (
            TABLE,
            SPLIT,
            FOREST,
            "import pyarrow as pa; X_test, y_test = pa.table(X_test), pa.array(y_test)",
        ),
        (*HELD_OUT, "forest"),
    ),
    "sparse, with a list of labels": (
        ("from scipy import sparse; counts = sparse.eye_array(50, 80); books = ['a', 'b'] * 25",),
        ("counts", "books", None),
    ),
    "images": (
        (
            "images, labels = np.zeros((60, 4, 4)), np.arange(60) % 3; one = images[0]",
            "net = LogisticRegression().fit(images.reshape(60, -1), labels)",
        ),
        ("images", "labels", "net"),
    ),
    "a bunch": (
        ("from sklearn.datasets import load_iris; iris = load_iris()",),
        ("iris.data", "iris.target", None),
    ),
    "text labels taken with .values": (
        (
            TABLE,
            "X, y = df.values[:, :3], ('grade ' + df['quality'].astype(str)).values; del df",
            "m = LogisticRegression().fit(X, y)",
        ),
        ("X", "y", "m"),
    ),
    "a column called target": (
        (TABLE, "df = df.rename(columns={'quality': 'target'})"),
        ("df", "column target", None),
    ),
    "a column taken as y": ((TABLE, "y = df['quality']"), ("df", "column quality", None)),
    "a table called predictors": (
        (TABLE, "predictors, y = df.drop(columns='quality'), df['quality']; del df"),
        ("predictors", "y", None),
    ),
    "a target called weight, beside an ID": (
        (
            TABLE,
            "df = df.rename(columns={'quality': 'weight'}).assign(fish_id=range(400))",
            "m = LinearRegression().fit(df.iloc[:, :3], df['weight'])",
        ),
        ("df", "column weight", "m"),
    ),
    "one column each": (
        (TABLE, "X, y = df[['sugar']], df[['quality']]; del df"),
        ("X", "y", None),
    ),
    "a raw table beside its cleaned rows": (
        (
            TABLE,
            "df.loc[:9, 'sugar'] = np.nan",
            "X, y = df.drop(columns='quality').fillna(0), df['quality']",
            "m = LogisticRegression().fit(X, y)",
        ),
        ("X", "y", "m"),
    ),
    "no model": ((TABLE, SPLIT, SCALED, "m = LogisticRegression()"), (*HELD_OUT, None)),
    "no target": ((TABLE, SPLIT, FOREST, "del df, y, y_train, y_test"), ("X_test", None, "forest")),
}

PROVENANCE_DEPENDENT_CASES = {
    "uninformative names, equal lengths": (
        (
            TABLE,
            ARRAYS,
            "p, q, r, s = train_test_split(A, b, test_size=0.5)",
            "m = LogisticRegression(); m.fit(p, r); t = m.predict(q)",
        ),
        ("q", "s", "m"),
    ),
    "fitted on the second side": (
        (
            TABLE,
            ARRAYS,
            "p, q, r, s = train_test_split(A, b, test_size=0.5)",
            "m = LogisticRegression().fit(q, s)",
        ),
        ("p", "r", "m"),
    ),
    "slices": (
        (
            TABLE,
            ARRAYS,
            "p, q, r, s = A[:200], A[200:], b[:200], b[200:]",
            "m = LogisticRegression().fit(p, r)",
        ),
        ("q", "s", "m"),
    ),
    "raw arrays beside scaled ones": (
        (
            TABLE,
            SPLIT.replace("(X, y", "(X.values, y.values"),
            SCALED,
            "m = LogisticRegression().fit(X_train, y_train)",
        ),
        (*HELD_OUT, "m"),
    ),
    "scaled with arithmetic": (
        (
            TABLE,
            SPLIT,
            "X_train2, X_test2 = X_train / 9, X_test / 9",
            "m = LogisticRegression().fit(X_train2, y_train)",
        ),
        ("X_test2", "y_test", "m"),
    ),
}
