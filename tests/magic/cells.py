"""Source of the cells of typical notebooks."""

from textwrap import dedent

IMPORTS = """
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
"""

TABLE = """
rng = np.random.default_rng(0)
df = pd.DataFrame(rng.normal(size=(400, 3)), columns=["alcohol", "fixed acidity", "sugar"])
df["quality"] = 5 + (df["alcohol"] > -0.5) + (df["alcohol"] + df["sugar"] / 3 > 0.7)
"""

SPLIT = """
X, y = df.drop(columns="quality"), df["quality"]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
"""

FOREST = "forest = RandomForestClassifier(3, random_state=0).fit(X_train, y_train)"

DISTRACTOR_VARIABLES = """
unfitted = LogisticRegression()
scaler = StandardScaler().fit(X_train)
X_train_scaled, X_test_scaled = scaler.transform(X_train), scaler.transform(X_test)
y_pred = forest.predict(X_test)
proba = forest.predict_proba(X_test)
wrong = y_pred != y_test
correlations, overview, first = X.corr(), df.describe(), X_test.head()
importances = pd.Series(forest.feature_importances_, index=X.columns)
names = list(X.columns)
_, _7 = X_test.copy(), X_test.copy()
Out = {7: _7}
"""

TYPICAL_NOTEBOOK = (TABLE, SPLIT, FOREST, DISTRACTOR_VARIABLES)


def execute_cells(*cells):
    """Execute the cells; return the resulting namespace and their source."""
    sources = [dedent(cell) for cell in (IMPORTS, *cells)]
    namespace = {"__name__": "__main__"}
    for source in sources:
        exec(source, namespace)  # noqa: S102
    return namespace, sources
