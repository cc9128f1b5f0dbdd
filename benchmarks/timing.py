"""Side-by-side timing, and the table that every benchmark prints."""

import sys
import time


def is_row_selected(description):
    """Return whether `description` contains the text of every `--row=TEXT` argument."""
    return all(
        argument.removeprefix("--row=") in description
        for argument in sys.argv
        if argument.startswith("--row=")
    )


def measure_min_seconds(function, repeats=3):
    """Return the shortest duration of `repeats` calls of `function`, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_alternately(*functions, repeats=9):
    """Return each function's shortest duration. They alternate, since machine speed drifts."""
    rounds = [[measure_min_seconds(function, 1) for function in functions] for _ in range(repeats)]
    return [min(durations) for durations in zip(*rounds, strict=True)]


def print_header():
    print("| work | xi-widgets | compared with | its time | ratio | goal |")
    print("|---|---|---|---|---|---|")


def print_row(description, seconds, alternative, alternative_seconds, goal=""):
    """Print one table row. The ratio is the speedup of xi-widgets over `alternative`."""
    fields = [
        description,
        format_duration(seconds),
        alternative,
        format_duration(alternative_seconds),
        f"{alternative_seconds / seconds:,.2f}×",
        goal,
    ]
    print(f"| {' | '.join(fields)} |", flush=True)


def format_duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
