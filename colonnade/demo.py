"""A synthetic case: a bank, a phone company and a shop ask which of their columns predict a missed loan."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from colonnade.files.folders import new_file, new_folder
from colonnade.files.splitting import write_csv

LABEL = "defaulted"
BASELINE = "bank.*"
SITES = ("bank", "telecom", "retail")
CAPACITIES = {"dollars": 900.0, "bytes": 40.0}

_PEOPLE = 20_000
_CATALOG = """\
feature,dollars,bytes,required,requires
bank.credit_score,0,2,yes,
bank.income,0,8,,
bank.debt_to_income,0,8,,
bank.card_utilisation,0,8,,
bank.overdrafts,0,2,,
bank.employment,0,12,,
bank.years_at_bank,0,2,,
telecom contract,400,0,,
telecom.late_bills,150,2,,telecom contract
telecom.days_past_due,120,2,,telecom contract
telecom.plan,60,10,,telecom contract
telecom.address_changes,90,2,,telecom contract
retail contract,250,0,,
retail.instalment_plans,140,2,,retail contract
retail.discount_share,80,8,,retail contract
retail.yearly_spend,110,8,,retail contract
"""


def write_files(folder: Path) -> None:
    """Write a file for each site, and a catalog with monthly prices and bytes per row."""
    random = np.random.default_rng(7)
    ids = np.char.add("C", (100_000 + random.permutation(_PEOPLE)).astype(str))
    with new_folder(folder) as draft:
        for site, coverage, columns in zip(SITES, (1.0, 0.93, 0.88), _columns(random), strict=True):
            customers = random.permutation(_PEOPLE)[: int(coverage * _PEOPLE)]
            write_csv(pa.table({"id": ids, **columns}).take(customers), draft / f"{site}.csv")
        (draft / "catalog.csv").write_text(_CATALOG)


def write_table(file: Path) -> None:
    """Write the same kind of data with every column in one file."""
    columns = {name: values for site in _columns(np.random.default_rng(7)) for name, values in site.items()}
    with new_file(file) as draft:
        write_csv(pa.table(columns), draft)


def _columns(random: np.random.Generator) -> list[dict[str, Any]]:
    """Return each site's columns. Five latent traits drive the label, and each column measures them with noise."""
    wealth, debt, lateness, stability, impulse = random.standard_normal((5, _PEOPLE))

    def like(trait: Any, closeness: float = 0.0) -> Any:
        return closeness * trait + (1 - closeness**2) ** 0.5 * random.standard_normal(_PEOPLE)

    def share(score: Any) -> Any:
        return (1 / (1 + np.exp(-score))).round(2)

    def count(score: Any, typical: float) -> Any:
        return random.poisson(typical * np.exp(0.8 * score))

    def amount(score: Any, typical: float) -> Any:
        return (typical * np.exp(0.45 * score)).round()

    def level(score: Any, cuts: list[float], names: str) -> Any:
        return np.array(names.split())[np.searchsorted(cuts, score)]

    def with_missing(values: Any, rate: float) -> pa.Array:
        return pa.array(values, mask=random.random(_PEOPLE) < rate)

    risk = -3.4 - 0.7 * wealth + 1.2 * debt + 1.5 * lateness - 1.1 * stability + 1.2 * impulse
    defaulted = np.where(random.logistic(size=_PEOPLE) < risk, "yes", "no")
    income, late_bills = amount(like(wealth, 0.9), 42_000), count(like(lateness, 0.95), 2)
    bank = {
        LABEL: defaulted,
        "credit_score": (680 + 60 * like((wealth - debt - lateness) / 3**0.5, 0.7)).round().clip(300, 850),
        "income": with_missing(income, 0.06),
        "monthly_deposits": (income / 12 * np.exp(0.1 * like(0))).round(),
        "debt_to_income": share(0.7 * like(debt, 0.9) - 0.8),
        "card_utilisation": share(like(debt, 0.75)),
        "overdrafts": count(like(lateness, 0.4), 0.6),
        "employment": level(like(stability, 0.7), [-1.5, -0.7, -0.2, 1.3], "none temporary freelance salaried civil"),
        "years_at_bank": count(like(stability, 0.5), 5),
        "branch": level(like(0), [-0.7, 0, 0.7], "north east south west"),
    }
    telecom = {
        LABEL: defaulted,
        "late_bills": late_bills,
        "days_past_due": random.poisson(9 * late_bills),
        "plan": level(like(wealth, 0.55), [-0.5, 0.8], "prepaid standard premium"),
        "address_changes": count(like(-stability, 0.85), 1),
        "handset_price": with_missing(amount(like(wealth, 0.5), 450), 0.15),
        "data_gb": amount(like(0), 14),
        "roaming": level(like(wealth, 0.2), [0.8], "no yes"),
    }
    retail = {
        "instalment_plans": count(like(impulse, 0.95), 2),
        "returns": count(like(impulse, 0.6), 1.5),
        "discount_share": share(like(-wealth, 0.6) - 0.5),
        "yearly_spend": amount(like((wealth + impulse) / 2**0.5, 0.7), 1_900),
        "loyalty_card": level(like(stability, 0.2), [0.0], "no yes"),
        "visits": count(like(0), 9),
    }
    return [bank, telecom, retail]
