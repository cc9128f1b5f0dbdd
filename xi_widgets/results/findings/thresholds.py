"""The thresholds of the detectors, each with its unit and reason."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The values that decide which findings are reported."""

    # All findings

    #: Probability of any false finding of one kind, over all features and classes.
    significance_level: float = 0.01
    #: Effective rows below which chance can rank any feature first.
    min_row_count: int = 30
    #: Features of one kind reported individually. Of more, half this many are listed.
    max_listed_features: int = 10
    #: Excess as a share of the ceiling, below which an effect is negligible.
    min_effect_share: float = 0.05
    #: Share of the rows; fewer change an accuracy by less than one point.
    min_row_share: float = 0.01
    #: Share of the rows from which one class is dominant, and of the ceiling from which a score is.
    dominant_share: float = 0.8
    #: Ratio from which one score is far ahead of another.
    min_lead_ratio: int = 2

    # Bounds on the time of the findings about the data

    #: Columns whose values are read in search of row numbers and of codes.
    max_scanned_features: int = 300
    #: Features tried at other K in search of a leak.
    max_leak_candidates: int = 30
    #: Top-ranked features whose pairs are tried.
    max_paired_features: int = 10
    #: Rows on which pairs and codes are screened.
    max_screened_rows: int = 5_000

    # no_better_than_baseline

    #: Share of the distance from the baseline to a perfect score that the interval must exclude.
    #: Without it, any model would be reported on a table too small to judge it.
    max_baseline_skill: float = 0.25

    # drift

    #: Total variation distance: that of a normal mean moved by a quarter of a standard deviation.
    min_drift_shift: float = 0.1

    # overlap

    #: Poisson p-value of the matches; strict, since their expected number is itself estimated.
    overlap_level: float = 1e-6
    #: Matches over those of rows recombined from two halves. Correlated columns raise it a little.
    min_recombined_match_ratio: float = 20
    #: Matches with unique reference rows over their expected number. Drift can raise it a little.
    min_unique_match_ratio: float = 3

    # too_few_rows

    #: Rows in a typical cell, below which its class distribution is mostly noise.
    min_cell_row_count: int = 8
    #: Median chance as a share of the ceiling. Iris, with 150 rows in ten cells, has 0.21.
    max_chance_share: float = 0.25

    # identifier

    #: Distinct values; fewer are ordinary categories.
    min_identifier_values: int = 20
    #: Distinct values per row at which text identifies rows.
    min_values_per_row: float = 0.5
    #: Distinct values per non-missing row, for mostly missing text.
    min_values_per_present_row: float = 0.9

    # leak

    #: ξ over the ceiling, or the share of one class; below 1 because a cell can straddle a class
    #: boundary, and a few rows can be mislabelled.
    min_leak_share: float = 0.97
    #: Chance as a share of the ceiling, above which any feature can reach it.
    max_leak_chance_share: float = 0.5
    #: Effective rows. On fewer, a legitimate feature often separates the classes, as on half of
    #: iris.
    min_leak_row_count: int = 100
    #: Effective rows outside the largest class; fewer are separated by chance.
    min_minority_row_count: int = 10
    #: Missing or non-missing rows needed to estimate their class distribution.
    min_presence_row_count: int = 50

    # All findings about the model

    #: Share of the model's loss from which a gap is large: 5 points on probabilities near 0.5.
    min_error_share: float = 0.01
    #: Share of the target's variance below which a model's error is small. Gaps are measured
    #: against at least this error, and beside a leak a smaller one shows that the model uses it.
    min_unexplained_share: float = 0.2
    #: Share of an effect from which it is attenuated rather than absent.
    partial_effect_ratio: float = 1 / 3

    # missed, overused and minor_gap

    #: Variance over the largest effect's, from which rounded probabilities distort an effect.
    main_effect_ratio: float = 0.75
    #: Recalibration slope below which a model is noisy, like a forest of few trees.
    overconfident_slope: float = 0.8
    #: A forest's own noise between cells, as a multiple of the sampling noise.
    model_noise_factor: float = 2.5
    #: Share of the forecast variance due to one feature; caps the correction at twice the gap.
    max_score_overlap: float = 2 / 3
    #: Share of a gap along the model's own effect, from which it is `overused`.
    min_aligned_gap_share: float = 0.5
    #: Share of the forecast variance from which recalibration can hide a spurious effect.
    dominant_effect_share: float = 0.2
    #: Features retested; no more independent gaps can each be 1% of the error.
    max_retested_features: int = 100

    # model_error

    #: Share of the model's total loss that correcting the slice would save.
    min_slice_loss_share: float = 0.02
    #: Rows searched, which bounds the time. They suffice for a slice of twice that share.
    max_slice_search_rows: int = 20_000

    # miscalibrated

    #: Multiple of the reported features' gaps, which also cause calibration error.
    feature_gap_factor: float = 1.25

    # training_rows

    #: Effective rows; on fewer, a model can be right on all by chance.
    min_training_row_count: int = 100
    #: One feature's share of the ceiling from which few errors are expected.
    separable_share: float = 0.75
    #: Errors that the probabilities imply, for their absence to be evidence.
    min_expected_errors: int = 15
    #: Observed over implied errors on training rows.
    max_error_ratio: float = 0.1
    #: Probability of the true class below which a row is near the decision boundary.
    borderline_probability: float = 0.55
    #: Probability of the true class below which the model is uncertain.
    uncertain_probability: float = 0.8
    #: Borderline over uncertain rows. An underconfident model has more than a forest on its
    #: training rows.
    max_borderline_ratio: float = 0.1
    #: Between-cell variance of the predictions over its sampling noise, to estimate a slope.
    min_signal_to_noise: int = 5
    #: Correlation of residual and prediction over rows; held-out rows have less.
    min_noise_correlation: float = 0.35


THRESHOLDS = Thresholds()
