"""What every stage is given."""

from dataclasses import dataclass
from functools import cached_property

from arealink.engines import Engine
from arealink.method.compare.layout import Layout, lay_out
from arealink.spec.expressions import columns_of
from arealink.spec.linkage import AREA, Spec
from arealink.spec.source import Side


@dataclass(frozen=True)
class Job:
    """Tasks are given its `spec` and `layout`, never the job: an engine cannot be sent to a task."""

    engine: Engine
    spec: Spec

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.spec)


def wanted_columns(spec: Spec, layout: Layout, side: Side) -> dict[str, str]:
    """Each column that a file must have, and where the configuration asks for it."""
    wanted = dict.fromkeys(filter(None, [spec.id_column(side)]), "id")
    source = spec.source(side)
    for compared, columns in layout.read_in(side):
        where = {source.once_per: "once_per", AREA: AREA}.get(compared.name, "passes")
        for column in (*columns, *compared.field.also_in(side)):
            wanted.setdefault(column, f"fields.{compared.name}" if compared.name in spec.fields else where)
    others = {"household": spec.household_columns, "groups": layout.plain_columns(spec.groups)}
    for where, named in (others | {"keep": [*source.keep], "drop": [*source.drop]}).items():
        for column in named:
            wanted.setdefault(column, where)
    for name, expression in source.derive.items():
        wanted = dict.fromkeys(columns_of(expression), f"derive.{name}") | wanted
    return {column: where for column, where in wanted.items() if column not in source.derive}
