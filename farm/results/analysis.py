"""What the launches of a run add up to."""

from farm.results.records import Results


def analysis_fields(results: Results) -> dict[str, object]:
    """The fields that results.json carries besides the records."""
    return {"rates": [], "contrasts": []}
