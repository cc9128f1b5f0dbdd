"""Help text for the terms on the page, shown on hover and on focus."""

XI = (
    "ξ (xi) is how far the target's distribution within a feature's bins lies from its overall "
    "distribution, on average. Importance is its excess over chance: the coloured bar, the number "
    "beside it, and the sort order. It is about 0 when the feature tells nothing."
)
DATA = "Importance for the true target: what the feature tells about the outcome."
MODEL = "Importance for the predictions: what the feature tells about the model's output."
CHANCE = (
    "What pure noise would score with the same bins: the mean ξ over permutations of the target. "
    "It is subtracted, and drawn in grey after the bar, so the two together are ξ. "
    "A faded bar is not significant at a false discovery rate of 5%."
)
INTERVAL = (
    "A 95% confidence interval for the ξ that unlimited rows would give with these bins. "
    "Subtracting chance is cautious, so the interval can lie beyond the coloured bar."
)

K = (
    "The number of quantile bins (cells) that a numeric feature is cut into. More "
    "show finer shapes and raise chance. Categories keep one bin each."
)
SEPARATION = (
    "The distance between the target's distribution in a bin and overall. Each choice says when "
    "to use it."
)
SEPARATION_ADVICE = frozendict(
    l1="Choose it for a score that is easy to read: the default for classes.",
    l2="Choose it to favour features with a strong effect on few rows.",
    kuiper="Choose it when, of many classes, only those that move most matter.",
    kl="Choose it to compare with mutual information or log loss.",
    hellinger="Choose it when rare classes matter.",
    cvm="Choose it when the target's order matters: the default for a numeric target.",
)
CLASS = "Score one class against all the rest."
OUTPUT = "What the model's bars are computed from."
GIVEN = (
    "Control for a feature: score what each other one adds once it is known. Its proxies drop to "
    "about 0."
)

CLASS_OUTPUTS = frozendict(
    proba=("probabilities", "Use the predicted probabilities. They compare fairly with the data."),
    label=(
        "labels",
        "Use the predicted labels. They hide the model's uncertainty, so its bars run high.",
    ),
)
NUMBER_OUTPUTS = frozendict(
    proba=(
        "predictions + residuals",
        "Add the model's typical errors to its predictions. These compare fairly with the data.",
    ),
    label=(
        "predictions only",
        "Use the point predictions. They hide the model's uncertainty, so its bars run high.",
    ),
)
