"""CSV files with formatting faults, as read_csv parses them."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.backends import memory_only
from tests.inputs.table_helpers import decode_columns, read_table
from xi_widgets import cohort_shapley, explain, sobol, variance_shapley, xi_classif
from xi_widgets.inputs.prepare import prepare_inputs

pytestmark = pytest.mark.usefixtures("backend")

HEADER = "town,price,rooms,sold"
ROWS = [
    f"{['Oslo', 'Rome', 'Lima'][i % 3]},{(i * 37 % 41) + 0.5},{i % 4 + 1},{['no', 'yes'][i % 2]}"
    for i in range(40)
]


def read_with_pandas(lines):
    return pd.read_csv(StringIO("\n".join(lines)))


def read_with_polars(lines):
    return pl.read_csv(StringIO("\n".join(lines)), infer_schema_length=None)


READERS = pytest.mark.parametrize(
    ("read", "backend"),
    [(read_with_pandas, "memory"), (read_with_polars, "memory"), (read_with_pandas, "dask")],
    indirect=["backend"],
)


def prepare_table(X, **options):
    """The feature table of X, with an alternating binary target."""
    return prepare_inputs(X, np.arange(len(X)) % 2, **options).table


@READERS
@pytest.mark.parametrize(
    "lines",
    [
        [line.replace(",", " , ") for line in [HEADER, *ROWS]],
        [HEADER, *ROWS[:5], ",,,", *ROWS[5:], " , , , "],
        [f"{line}," for line in [HEADER, *ROWS]],
        [f",{line}" for line in [HEADER, *ROWS]],
        [HEADER, ",EUR,count,", *ROWS],
    ],
    ids=["spaces", "empty rows", "empty last column", "empty first column", "units with no target"],
)
def test_whitespace_and_empty_fields_do_not_change_contents(read, lines):
    clean, messy = (prepare_inputs(read(text), "sold") for text in ([HEADER, *ROWS], lines))
    assert decode_columns(messy.table) == decode_columns(clean.table)
    assert [name.strip() for name in messy.table.names] == clean.table.names.tolist()
    clean_scores, messy_scores = (
        explain(read(text), "sold").scores().to_numpy() for text in ([HEADER, *ROWS], lines)
    )
    np.testing.assert_array_equal(messy_scores, clean_scores)
    assert messy.classes == ("no", "yes")
    assert np.array_equal(messy.targets.y_true.values, clean.targets.y_true.values)
    assert not messy.table.diagnostics


@READERS
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["Sales 2024,,,", ",,,", HEADER, *ROWS], "like a title"),
        (["Place,Offer,,", HEADER, *ROWS], "like a title"),
        ([HEADER, *ROWS, HEADER, *ROWS], "position 40 repeats the header"),
        ([HEADER, *ROWS, HEADER, *ROWS[:5]], "repeats the header"),
        ([HEADER, *ROWS, f"Total,{sum(float(r.split(',')[1]) for r in ROWS)},100,"], "totals"),
    ],
)
@pytest.mark.parametrize("target", ["sold", "values"])
def test_certain_parse_error_raises_with_cause(read, lines, cause, target):
    table = read(lines)
    with pytest.raises(ValueError, match=f"X has a parse error.*{cause}"):
        prepare_inputs(table, target if target == "sold" else np.arange(len(table)) % 2)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([line.replace(",", ";") for line in [HEADER, *ROWS]], "separator ';'"),
        ([line.replace(",", "\t") for line in [HEADER, *ROWS]], r"separator '\\t'"),
        ([f'"{line}"' for line in [HEADER, *ROWS]], "separator ','"),
        (["Sales 2024", HEADER, *ROWS], "like a title"),
        (["sep=,", HEADER, *ROWS], "skiprows=1"),
        ([line.replace(",", ";").replace(".", ",") for line in [HEADER, *ROWS]], "separator ';'"),
        (["Notes,", "sold,text", "no,a", "yes,b"], "like a title"),
        (["Notes", "sold,text", "no,a", "yes,b"], "like a title"),
        (['"text", "sold"', '"a", "no"', '"b", "yes"'], "skipinitialspace"),
        (["sold;text", "no;a;b;c", "yes;b;c"], "separator ';'"),
    ],
)
def test_target_name_lost_to_parse_error_raises_with_cause(lines, cause):
    with pytest.raises(ValueError, match=f"X has a parse error.*{cause}"):
        prepare_inputs(read_with_pandas(lines), "sold")


@pytest.mark.parametrize(
    "name", ["winequality-red.csv", "adult.data", "titanic3.csv", "cern_dielectron.csv"]
)
def test_real_file_without_header_gets_parse_warning(data_dir, name):
    frame = pd.read_csv(data_dir / name, sep=";" if "wine" in name else ",", skiprows=2, nrows=300)
    (warning,) = prepare_table(frame).parse_warnings
    assert "header=None" in warning


@pytest.mark.parametrize(
    ("lines", "fix"),
    [
        (ROWS, "header=None"),
        ([HEADER, *(f"{row}," for row in ROWS)], "index_col=False"),
        ([line.replace(",", "  ") for line in [HEADER, *ROWS]], "sep=r'"),
        ([line.replace(",", ";") for line in [HEADER, *ROWS]], "sep=';'"),
        ([line.replace(",", "\t") for line in [HEADER, *ROWS]], r"sep='\t'"),
        ([f'"{line}"' for line in [HEADER, *ROWS]], "sep=','"),
        (["town;sold", *["Oslo;no", "Rome;yes"] * 20], "sep=';'"),
        (["Sales 2024", HEADER, *ROWS], "skiprows="),
    ],
)
def test_suspected_parse_error_is_first_finding(lines, fix):
    frame = read_with_pandas(lines)
    finding = explain(frame, np.arange(len(frame)) % 2).findings().iloc[0]
    assert (finding.kind, finding.feature) == ("parse_error", None)
    assert fix in finding.message


def make_ambiguous_tables():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    years = np.exp(7.5 + frame / 2).set_axis(["2019", "2020", "2021"], axis=1)
    return {
        "concatenated": frame.assign(notes=np.nan).set_axis(np.tile(range(100), 3)),
        "text index": frame.assign(notes=np.nan).set_axis([f"s{i}" for i in range(300)]),
        "quantiles": frame.set_axis(["0.5", "0.05", "0.95"], axis=1),
        "years": years.assign(churn=rng.choice(["churn", "stay"], 300)),
        "coordinates": pd.DataFrame({"lat;lon": np.repeat(["41.9;12.5", "59.9;10.7"], [200, 100])}),
        "questions": (frame + 3).set_axis(["1.1", "2.1", "1.2"], axis=1),
    }


@pytest.mark.parametrize("case", make_ambiguous_tables())
def test_ambiguous_table_scores_like_renamed_table(case):
    frame = make_ambiguous_tables()[case]
    y = (frame.iloc[:, 0].rank(method="first") > len(frame) / 2).to_numpy()
    renamed = frame.reset_index(drop=True).add_prefix("column ")
    np.testing.assert_array_equal(xi_classif(frame, y), xi_classif(renamed, y))
    np.testing.assert_array_equal(
        explain(frame, y).scores()["data"], explain(renamed, y).scores()["data"]
    )


@memory_only
def test_results_without_findings_show_parse_warning_as_note():
    frame = make_ambiguous_tables()["quantiles"]
    values = frame.sum(axis=1)
    for result in (
        cohort_shapley(frame, values, [0]),
        variance_shapley(frame, values),
        sobol(lambda rows: rows.sum(axis=1), frame, n=256),
    ):
        assert "header=None" in result.notes[-1]


@pytest.mark.parametrize("function", [xi_classif, cohort_shapley, variance_shapley])
@memory_only
def test_parse_error_advises_only_reader_options(function):
    frame = read_with_pandas([HEADER, *ROWS, HEADER])
    with pytest.raises(ValueError, match="repeats the header") as error:
        function(frame, np.arange(len(frame)) % 2)
    assert re.findall(r"(\w+)=", str(error.value)) == ["skiprows"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(np.arange(12).reshape(3, 4) % 4, columns=list("0123")),
        pd.DataFrame(np.eye(3), columns=["2021", "2019", "2020"]),
        pd.DataFrame(np.arange(60).reshape(12, 5) % 7, columns=list("31402")),
        pd.DataFrame(np.arange(60).reshape(12, 5) % 7, columns=list("0123y")),
        pd.DataFrame({"lat;lon": ["1;2", "3;4"], "x": [1, 2]}),
        pd.DataFrame({"a": list("aab"), "b": list("bab")}),
        pd.DataFrame({"a": list("uvw")}, index=[["x", "x", "y"], [0, 1, 0]]),
        pd.DataFrame({"a": [1, 2, 3], "empty": np.nan}, index=[4, 4, 2]),
        pd.DataFrame({"weight, kg": [1.5, 2.5]}),
        pd.DataFrame({"marital status": ["never married", "still married"]}),
        pd.DataFrame({"signup date": pd.date_range("2024", periods=3)}),
        pd.DataFrame(np.arange(60).reshape(15, 4) % 5 + 1, columns=["1.1", "1.2", "2.1", "1.3"]),
        pd.DataFrame({"a|b|c": [1, 2]}),
        pd.DataFrame({"last, first": ["Doe, Jane", "Roe, Richard"]}),
        pd.DataFrame({"how old are you": ["between 18 and 25", "between 26 and 35"]}),
        pd.DataFrame({"# of rooms": [1, 2]}, index=["p", "q"]),
        pd.DataFrame({"Unnamed: 0": ["p", "q"], "Unnamed: 1": ["r", "s"], "a": [1, 2]}),
        pd.DataFrame({"a|b": [1, 2], "c;d": [3, 4]}),
        pd.DataFrame({"review text": ["very good", "not so good at all", "bad"]}),
        pd.DataFrame({"Unnamed: 0": [0, 1], "a": [1, 2]}),
        pd.DataFrame({"Unnamed: 0": ["p", "q"], "a": [1, 2]}),
        pd.DataFrame({"a": [1.5, 2.5], "empty": np.nan}, index=[7, 3]),
        pd.DataFrame({"a": [1.5, 2.5], "empty": np.nan}, index=pd.date_range("2024", periods=2)),
        pd.DataFrame({"a": [1, 2, 3]}, index=[["x", "x", "y"], [0, 1, 0]]),
        pd.DataFrame({"cover": ["none", "total", "part", "total"], "n": [1, 2, 3, 4]}),
    ],
)
def test_unusual_valid_table_is_accepted(frame):
    assert prepare_table(frame).names.tolist() == frame.columns.tolist()


@pytest.mark.parametrize(
    ("values", "kind", "fix"),
    [
        (["1.5", "?", "2", " N/A"], "text_among_numbers", r"na_values=\['\?', 'N/A'\]"),
        (["#DIV/0!", "1", "2"], "text_among_numbers", "na_values"),
        (["1", "2"] * 10 + ["about 2"], "text_among_numbers", "to_numeric"),
        (["kg", *map(str, range(20))], "text_among_numbers", "skiprows"),
        (["1,5", "12,25", "3", "?"], "decimal_comma", "decimal=','"),
        (["1.234,5", "12,5"], "decimal_comma", "decimal=','"),
        (["1,234,567", "12,000.5", "7"], "thousands", "thousands="),
        (["1.234", "12.345.678", "999"], "thousands", "thousands="),
        (["1,234", "12,500"], "comma", "thousands=',' or with decimal=','"),
        (["$1,200.50", "-$3", "4 €"], "currency", "Remove the sign"),
        (["5%", "12.5 %"], "percent", "Remove the sign"),
        (["(5.5)", "3", "4-"], "accounting", "minus sign first"),
        (["5 kg", "12.5kg"], "units", "Remove the unit"),
        (["2024-01-31", "2023-12-01T10:00:00Z"], "dates", "to_datetime"),
        (["01/02/2024", "1.2.24 10:30"], "dates", "to_datetime"),
        (["3 Jan 2024", "March 4, 2024", "05-Feb-24"], "dates", "to_datetime"),
        (["10:30", "9:05:01"], "times", "to_timedelta"),
        (["Male", "male", "female"], "letter_case", "str.lower"),
        ([">50K", ">50K.", "<=50K"], "look_alike", "replace"),
    ],
)
def test_ambiguous_column_stays_text_with_diagnostic(values, kind, fix):
    frame = pd.DataFrame({"n": range(len(values)), "text": values})
    table = prepare_table(frame)
    (diagnostic,) = table.diagnostics
    assert (diagnostic.feature, diagnostic.kind) == (1, kind)
    assert pd.Series([diagnostic.message]).str.contains(f"'text'.*{fix}").all()
    assert decode_columns(read_table(frame))[1] == [value.strip() for value in values]
    assert not prepare_table(frame, categorical="text").diagnostics


@READERS
@pytest.mark.parametrize("footer", ["Total,,,", "Total,20.5,,", "Source: land registry,,,"])
def test_footer_does_not_become_a_class(read, footer):
    table = read([HEADER, *ROWS, footer, ",,,"])
    with pytest.raises(ValueError, match=r"footer.*skipfooter=1"):
        prepare_inputs(table, "town")
    assert len(prepare_inputs(table, "town", task="classification").classes) == 4
    assert prepare_inputs(table, "sold").targets.row_count == 40
    frame = pd.DataFrame(
        table.to_dict() if read is read_with_pandas else table.to_dict(as_series=False)
    )
    assert len(prepare_inputs(frame.astype({"town": "category"}), "town").classes) == 4


@pytest.mark.parametrize("last", ["Bern,1.5,2,no", "Oslo,,,"])
def test_rare_class_or_empty_last_row_is_not_a_footer(last):
    assert prepare_inputs(read_with_pandas([HEADER, *ROWS, last]), "town").targets.row_count == 41


def test_matching_feature_names_skip_parse_checks():
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["0.5", "0.1", "0.9"])
    for names in (None, list("abc")):
        assert prepare_table(frame, feature_names=names).parse_warnings
    assert not prepare_table(frame, feature_names=frame.columns).parse_warnings


def test_column_name_matches_despite_latin_1_byte_order_mark():
    name = "sold".encode("utf-8-sig").decode("latin-1")
    assert prepare_inputs(pd.DataFrame({name: ["no", "yes"], "x": [1, 2]}), "sold").classes == (
        "no",
        "yes",
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@memory_only
def test_numerically_equal_declared_codes_stay_distinct(make):
    codes = ["1.1", "1.10", "1.2", "1.1"]
    assert decode_columns(read_table(make({"code": codes}), categorical="code")) == [codes]
    assert decode_columns(read_table(pd.Categorical(codes))) == [codes]


def test_single_marker_among_many_numbers_gets_diagnostic():
    (diagnostic,) = prepare_table(pd.Series([*map(str, range(5000)), "?"])).diagnostics
    assert diagnostic.kind == "text_among_numbers"


@pytest.mark.parametrize(
    "values",
    [
        ["Private", "?", "State-gov"],
        ["00123", "10001", "20002", "30003", "40004", "50005", "60006", "70007"],
        ["1st", "2nd", "3rd"],
        ["18-25", "26-35", "65+"],
        ["A1", "B2", "3", "C"],
    ],
)
def test_ordinary_text_has_no_diagnostic(values):
    assert not prepare_table(pd.Series(values)).diagnostics


def test_ambiguous_target_gets_diagnostic_or_raises():
    rows = np.arange(120.0)
    for labels, kind in (
        (["Yes", "yes", "no"], "letter_case"),
        (["0", "1", "?"], "text_among_numbers"),
    ):
        (diagnostic,) = prepare_inputs(rows, labels * 40).target_diagnostics
        assert (diagnostic.feature, diagnostic.kind) == (None, kind)
    with pytest.raises(ValueError, match="decimal commas"):
        prepare_inputs(rows, [f"{i % 30},5" for i in range(120)])
    with pytest.raises(ValueError, match=r"numbers among '\?'"):
        prepare_inputs(rows, ["?", *map(str, rows[1:])])


@pytest.mark.parametrize(
    ("name", "separator", "target", "row_count", "classes"),
    [
        ("winequality-red.csv", ";", "quality", 1599, (3, 4, 5, 6, 7, 8)),
        ("titanic3.csv", ",", "survived", 1309, (0, 1)),
        ("adult.data", ",", "Salary", 32561, ("<=50K", ">50K")),
        ("compas-scores-two-years.csv", ",", "score_text", 7214, ("High", "Low", "Medium")),
        ("cern_dielectron.csv", ",", "M", 1000, ()),
    ],
)
def test_real_files_parse_without_diagnostics(
    backend, data_dir, name, separator, target, row_count, classes
):
    path = data_dir / name
    frame = pl.read_csv(path, separator=separator, infer_schema_length=None)
    first = prepare_inputs(pd.read_csv(path, sep=separator), target)
    second = prepare_inputs(frame if backend == "memory" else frame.to_pandas(), target)
    assert (first.targets.row_count, first.classes) == (row_count, classes)
    assert not first.table.diagnostics
    assert not first.table.parse_warnings
    assert first.table.kinds.tolist() == second.table.kinds.tolist()
    assert np.array_equal(first.targets.y_true.values, second.targets.y_true.values)
