"""The %xi command line."""

import argparse
import shlex
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, no_var_expand

from xi_widgets.core.stats.separations import SEPARATIONS
from xi_widgets.inputs.options import check_k
from xi_widgets.magic.arguments import assign_roles
from xi_widgets.magic.namespace import NamespaceIndex
from xi_widgets.magic.options import find_columns
from xi_widgets.magic.selector import VariableSelector
from xi_widgets.widgets.explorer import Explorer


class XiError(UsageError, ValueError):
    """A usage error of %xi. IPython shows it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@magics_class
class XiMagics(Magics):
    @no_var_expand
    @line_magic
    def xi(self, line: str) -> Any:
        """Explore which features matter in your data, which to your model, and where they differ.

        Usage::

            %xi [NAME ...] [options]

        Alone, %xi looks through the notebook for rows, their target and a fitted model, and
        prefers held-out rows. It says what it picked, and you can pick again in the explorer.
        When two choices are equally good, it asks. It runs none of your code except the chosen
        model's predictions.

        NAME is a variable: the rows, the target, and a model, a function or predictions, in any
        order. What you leave out is looked for. Put quotes around a name with spaces.

        Options::

            --target NAME       the target: a column of the rows, or a variable
            --no-model          explain the data alone
            -k K                cells to cut each feature into (default 10)
            --separation NAME   l1, l2, kuiper, kl, hellinger, cvm, or a function of yours
            --label CLASS       score this class against the rest
            --output KIND       count the model's probabilities (proba) or labels (label)
            --link KIND         the model's outputs are logits (logit) or a risk score (score)
            --given COLUMN      score what features add to this one; may be repeated
            --by COLUMN         compare this column's subgroups, in place of the explorer
            --categorical COLUMN   treat these numbers as categories; may be repeated
            --groups NAME       each row's cluster, such as a customer: a column or a variable
            --time NAME         each row's time: a column or a variable
            --assume-independent   do not look for clusters or a time order
            --reference NAME    the rows to measure drift from (default: the training rows)
            --no-reference      do not look for the training rows
            --task TASK         classification or regression, if the guess is wrong

        Examples::

            %xi
            %xi X_test y_test forest -k 20
            %xi X_test y_test y_pred
            %xi df --target quality --separation kuiper --label 7
            %xi df --target "monthly income" --by region
            %xi orders --target returned --groups customer
            w = %xi

        The last gives the explorer itself: show it with `w`, set `w.k`, `w.separation`,
        `w.label` or `w.feature`, and read the numbers from `w.explanation.scores()`.
        """
        try:
            return self._run_command(_parse_line(line))
        except (ValueError, TypeError) as error:
            raise XiError(str(error)) from error

    def _run_command(self, options: argparse.Namespace) -> Any:
        """Return the explorer or, with `--by`, the subgroups' comparison; `--help` prints."""
        if options.help:
            return print(XiMagics.xi.__doc__)
        namespace = self._build_index()
        if options.k is not None:
            check_k(options.k)
        if options.separation is not None:
            options.separation = _resolve_separation(options.separation, namespace)
        constraints = assign_roles(
            namespace, options.names, options.target, no_model=options.no_model
        )
        selector = VariableSelector(self._build_index, options)
        explanation = selector.select_initial(namespace, constraints)
        if options.by is None:
            return Explorer(explanation._context if explanation else None, selector=selector)
        if explanation is None or any(choice.selected is None for choice in selector.choices):
            raise ValueError(selector.note)
        print(selector.note)
        columns = find_columns([options.by], explanation._context.feature_names)
        return explanation.by(columns[0] if len(columns) == 1 else options.by)

    def _build_index(self) -> NamespaceIndex:
        """Return a new index of the notebook's variables and executed cells."""
        assert self.shell is not None
        history = self.shell.history_manager
        return NamespaceIndex(self.shell.user_ns, history.input_hist_parsed if history else ())


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"%xi: {message}. Run `%xi?` to see the options.")


def create_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser(prog="%xi", add_help=False, suggest_on_error=True, color=False)
    parser.add_argument("names", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-k", "-K", "--k", type=int)
    parser.add_argument("--no-model", action="store_true")
    parser.add_argument("--assume-independent", action="store_true")
    reference = parser.add_mutually_exclusive_group()
    reference.add_argument("--reference")
    reference.add_argument("--no-reference", action="store_true")
    parser.add_argument("--output", choices=["proba", "label"])
    parser.add_argument("--link", choices=["logit", "score"])
    parser.add_argument("--task", choices=["classification", "regression"])
    for option in ("--target", "--separation", "--label", "--by", "--groups", "--time"):
        parser.add_argument(option)
    for option in ("--given", "--categorical"):
        parser.add_argument(option, action="append", default=[])
    return parser


def _parse_line(line: str) -> argparse.Namespace:
    options = create_parser().parse_intermixed_args(_split_line(line))
    options.names = [name for token in options.names if (name := token.rstrip(","))]
    return options


def _split_line(line: str) -> list[str]:
    """Tokenize like a shell, except that backslashes are kept and `#` must start a token."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    tokens = []
    try:
        while not line[lexer.instream.tell() :].lstrip().startswith("#"):  # type: ignore[attr-defined]
            if (token := lexer.get_token()) is None:
                break
            tokens.append(token)
    except ValueError:
        raise ValueError(
            "%xi: unterminated quote. Put double quotes around a name with an apostrophe."
        ) from None
    return tokens


def _resolve_separation(name: str, namespace: NamespaceIndex) -> Any:
    """Return a built-in separation's name, or the notebook function called `name`."""
    if name.lower() in SEPARATIONS:
        return name.lower()
    if namespace.has_variable(name) and callable(function := namespace.get_value(name)):
        return function
    raise ValueError(
        f"--separation {name!r} is unknown. Use one of {', '.join(sorted(SEPARATIONS))}, or the "
        "name of a function f(p, q)."
    )
