"""Plain versions of the answers, from all the data in one place. They share no code with the product."""

import re

import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score

from tests.support.cases import bare


def bins_of(column, bins=16):
    """For columns with few values, or without ties."""
    if not pd.api.types.is_numeric_dtype(column):
        column = column.mask(column.map(column.value_counts()) < 5, "other")
    elif column.nunique() > bins:
        assert not column.dropna().duplicated().any()
        column = (column.rank() - 1) * bins // column.count()
    return pd.factorize(column)[0]


def information(left, right, estimator):
    value = mutual_info_score(left, right) / np.log(2)
    if estimator == "corrected":
        value -= (len(set(left)) - 1) * (len(set(right)) - 1) / (2 * len(left) * np.log(2))
    return max(value, 0)


def mrmr(table, top, estimator, label="y"):
    """(name, relevance, redundancy) of each pick, from every pair."""
    codes = {name: bins_of(table[name]) for name in table}
    target = codes.pop(label)
    relevance = {name: information(column, target, estimator) for name, column in codes.items()}
    totals = dict.fromkeys(sorted(codes, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name)), 0.0)
    picks = []
    while totals and len(picks) < top:
        best = max(totals, key=lambda name: round(relevance[name] - totals[name] / max(len(picks), 1), 11))
        picks.append((best, relevance[best], totals.pop(best) / max(len(picks), 1)))
        for name in totals:
            totals[name] += information(codes[name], codes[best], estimator)
    return picks


def ranking(table, known, criterion, estimator, top):
    """(name, relevance, redundancy) of each pick, for columns that are `known` on some of the rows.

    `known` has a mask for each column. Information is measured on the rows that all its columns know, and weighted.
    """
    label, codes = bins_of(table.y), {name: np.full(len(table), -9) for name in known}
    for name, rows in known.items():
        codes[name][rows] = bins_of(table[name][rows])

    def weighted(left, right, rows):
        return rows.mean() * information(left[rows], right[rows], estimator) if rows.any() else 0

    def term(name, pick):
        rows, x, s = known[name] & known[pick], codes[name], codes[pick]
        if criterion in ("mrmr", "miq"):
            return weighted(x, s, rows)
        return weighted(x, label, rows) - (weighted(1000 * x + s, label, rows) - weighted(s, label, rows))

    def redundancy(name):
        return (max if criterion == "cmim" else np.mean)(terms[name]) if picks else 0

    def score(name):
        if criterion == "miq" and picks:
            return relevance[name] / (redundancy(name) + 0.0001)
        return relevance[name] - redundancy(name)

    relevance = {name: weighted(codes[name], label, rows) for name, rows in known.items()}
    terms, picks = {name: [] for name in sorted(known, key=lambda name: (bare(name), name))}, []
    while terms and len(picks) < top:
        best = max(terms, key=lambda name: round(score(name), 10))
        picks.append((best, relevance[best], redundancy(best)))
        del terms[best]
        for name, found in terms.items():
            found.append(term(name, best))
    return picks


def matrix(table, names, training=None):
    """The model columns of those names, in the columns' own units."""
    columns, means = [], (table if training is None else training).mean(numeric_only=True)
    for name in names:
        column, _, level = bare(name).partition("=")
        column, _, ends = column.removesuffix("]").partition("[")
        values = table[column]
        if ends:
            columns.append(values.fillna(means[column]).clip(*map(float, ends.split(","))))
        elif level:
            columns.append(values.isna() if level == "(missing)" else values == level)
        else:
            columns.append(values.astype(float).fillna(means[column]))
    return np.column_stack(columns).astype(float)


def scores(table, model, training=None):
    """From a model's JSON. With many classes, there is a column for each."""
    intercept, coefficients = model["intercept"], model["coefficients"]
    if not isinstance(intercept, dict):
        return intercept + matrix(table, coefficients, training) @ list(coefficients.values())
    each = [{"intercept": intercept[name], "coefficients": coefficients[name]} for name in intercept]
    return np.column_stack([scores(table, one, training) for one in each])


def objective(columns, target, intercept, coefficients, loss, l1=0.0, l2=0.0):
    """The documented objective, for coefficients in the columns' own units."""
    scores, standard = intercept + columns @ coefficients, coefficients * columns.std(axis=0)
    losses = np.logaddexp(0, scores) - target * scores if loss == "logistic" else (target - scores) ** 2 / 2
    return losses.mean() + l1 * abs(standard).sum() + l2 / 2 * standard @ standard
