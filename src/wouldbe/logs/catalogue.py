"""The table that describes each action."""

import pandas as pd

from wouldbe.config import Config
from wouldbe.errors import DataError
from wouldbe.logs.labels import Vocabulary
from wouldbe.logs.relation import Relation
from wouldbe.util.wording import listing


def read_catalogue(table: Relation, config: Config, actions: list[str]) -> pd.DataFrame:
    """Its features and embedding, a row for each of `actions`: floats, or categoricals."""
    assert config.catalogue
    names = [*config.catalogue.features, *config.catalogue.embedding]
    values = {name: table.bind(name, "catalogue") for name in names}
    columns = [table.bind(config.columns.action, "catalogue (its action)").label]
    columns += [value.number if value.is_numeric else value.label for value in values.values()]
    rows = table.database.table("expressions", view=table.view, columns=columns).to_pandas()
    vocabulary = Vocabulary(actions)
    rows["c0"] = rows["c0"].map(vocabulary.index, na_action="ignore")
    rows = rows.dropna(subset="c0").drop_duplicates().astype({"c0": int}).set_index("c0")
    for indices, fault in (
        (rows.index[rows.index.duplicated()].unique(), "has rows that disagree"),
        (pd.RangeIndex(len(actions)).difference(rows.index), "has no row"),
    ):
        if len(indices):
            which = listing([actions[index] for index in indices])
            message = f"{table.name} {fault} for {which}. Give each action one row."
            raise DataError.of("catalogue", message)
    types = {name: float if value.is_numeric else "category" for name, value in values.items()}
    return rows.sort_index().set_axis(list(values), axis=1).astype(types).reset_index(drop=True)
