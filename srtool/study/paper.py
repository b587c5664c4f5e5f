"""What Wilstrup and Kasak (arXiv:2103.15147) report, under this study's names for their models."""

CASES, TRAINING_SIZE = 240, 250
URL = "https://arxiv.org/abs/2103.15147"
TITLE = "Symbolic regression outperforms other models for small data sets"
FINDING = (
    "With 250 training rows, they found the QLattice, a symbolic regressor, first more often than "
    "any forest, boosting, linear model or tree."
)

# First places and weighted score: their table 2.
CONFIGURATIONS = {
    "qlattice-bic": (77, 644),
    "qlattice-aic": (65, 608),
    "lasso-0.1": (18, 404),
    "boosting-400": (12, 375),
    "forest-400": (10, 268),
    "linear": (9, 170),
    "boosting-50": (8, 166),
    "boosting-200": (7, 160),
    "boosting-100": (7, 158),
    "lasso-0.01": (7, 133),
    "forest-50": (5, 128),
    "forest-100": (5, 124),
    "forest-200": (4, 124),
    "tree-2": (3, 88),
    "lasso-0.05": (2, 25),
    "tree-1": (1, 20),
    "tree-6": (0, 4),
    "tree-4": (0, 1),
}
BEST_OF_FAMILY = {
    "qlattice-bic": (132, 1033),
    "forest-400": (37, 787),
    "boosting-400": (36, 821),
    "lasso-0.1": (32, 511),
    "tree-2": (3, 448),
}
# From their text, which gives no weighted scores for this comparison.
INTERPRETABLE = {"qlattice-bic": (184, None), "lasso-0.1": (49, None), "tree-2": (7, None)}
