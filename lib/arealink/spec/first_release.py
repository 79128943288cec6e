"""The migration for runs and models of format 1, whose fields had other defaults than they have now."""

from typing import Any

from arealink.spec.linkage import Spec

_LEVELS = {
    "full_name": ("typo", "tokens 0.99", "jaro_winkler 0.92", "jaro_winkler 0.86", "tokens 0.5"),
    "business_name": ("typo", "tokens 0.99", "jaro_winkler 0.92", "tokens 0.5"),
    "address": ("typo", "jaro_winkler 0.92", "tokens 0.6"),
    "text": ("typo", "jaro_winkler 0.88"),
}
_WITHOUT_FREQUENCY = ("birth_date", "address", "street", "town", "postcode", "phone", "identifier")


def with_first_defaults(spec: Spec) -> Spec:
    """The configuration with each default that has changed since format 1 written out as it then was."""
    fields = {}
    for name, field in spec.fields.items():
        stated: dict[str, Any] = {}
        if field.levels is None and field.role in _LEVELS:
            stated["levels"] = _LEVELS[field.role]
        if field.frequency is None and field.role in _WITHOUT_FREQUENCY:
            stated["frequency"] = False
        fields[name] = field.model_copy(update=stated)
    return spec.model_copy(update={"fields": fields})
