"""Deciding what to compile: run the front end, and settle each binary's targets."""

from __future__ import annotations

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild._build.pool import Pool
from gpubuild._build.sources import find_sources
from gpubuild._build.targets import Choice, Resolver, Selector
from gpubuild._compiler.results import THIS_SOURCE, ParsedBinary, ParsedSource
from gpubuild._errors import BuildError, Location, Origin, building
from gpubuild._model import Target
from gpubuild._settings.model import DEFAULT_TARGETS, ModuleSettings, Settings, TargetEntry, Text
from gpubuild._text import TextFile


@dataclass(frozen=True)
class BinaryPlan:
    module: str
    name: str
    source: TextFile
    parsed: ParsedBinary
    targets: dict[Target, Origin | None]  # Each with the place that asked for it.

    @property
    def location(self) -> Location:
        return in_file(self.source, self.parsed.location)


@dataclass(frozen=True)
class Plan:
    binaries: list[BinaryPlan]
    warnings: list[str]


def in_file(source: TextFile, location: Location) -> Location:
    """Complete a worker's location. It knows no file name, and MLIR counts columns in bytes."""
    if location.file != THIS_SOURCE:
        return location
    line = source.at(location.line, 1).text
    column = len(line.encode()[: location.column - 1].decode(errors="ignore")) + 1
    return source.at(location.line, column)


@contextlib.contextmanager
def reporting_in(source: TextFile, otherwise: Location) -> Iterator[None]:
    """Place a worker's error in `source`."""
    try:
        yield
    except BuildError as error:
        error.origin = in_file(source, error.origin.locate()) if error.origin else otherwise
        raise


def make_plan(settings: Settings, pool: Pool, default_format: str | None = None) -> Plan:
    resolver = Resolver(pool, default_format)
    # A mistake in the project's settings is one even if every module overrides them.
    with building(module=", ".join(settings.modules)):
        resolver.selector(settings.handler)
        for entry in () if settings.targets is DEFAULT_TARGETS else settings.targets:
            resolver.choice(entry)
    planners = []
    # Every source is queued before the first is waited for.
    for name, module in settings.modules.items():
        with building(module=name):
            planners.append(_ModulePlanner(name, module, settings, resolver, pool))
    plan = Plan([], [])
    for planner in planners:
        with building(module=planner.name):
            planner.add_to(plan)
    return plan


class _ModulePlanner:
    def __init__(
        self, name: str, module: ModuleSettings, project: Settings, resolver: Resolver, pool: Pool
    ) -> None:
        self.name = name
        self._resolver = resolver
        self._project_targets = project.targets
        self._module_choices = [resolver.choice(entry) for entry in module.targets]
        self._selector = resolver.selector(module.handler or project.handler)
        self._written = ", ".join(e.target.value for e in module.targets or project.targets)
        with building(target=self._written):
            sources = [TextFile.read(path) for path in find_sources(module.sources)]
        parse = "gpubuild._compiler.frontend:parse"
        self._jobs = [(source, pool.submit(parse, source.text)) for source in sources]

    def add_to(self, plan: Plan) -> None:
        binaries = []
        for source, job in self._jobs:
            with building(target=self._written), reporting_in(source, source.at(1, 1)):
                parsed: ParsedSource = job.result()
            plan.warnings.extend(f"{in_file(source, at)}: {text}" for at, text in parsed.warnings)
            binaries += [self._binary(source, binary) for binary in parsed.binaries]
        plan.binaries.extend(_named_apart(binaries))

    def _binary(self, source: TextFile, parsed: ParsedBinary) -> BinaryPlan:
        where = in_file(source, parsed.location)
        resolver = self._resolver
        own = [resolver.choice(TargetEntry(Text(text, where))) for text in parsed.targets]
        choices = own + self._module_choices or [*map(resolver.choice, self._project_targets)]
        handler = resolver.selector(Text(parsed.handler, where)) if parsed.handler else None
        targets = _selected(handler or self._selector, choices, where)
        return BinaryPlan(self.name, parsed.name, source, parsed, targets)


def _selected(
    selector: Selector, choices: Sequence[Choice], where: Location
) -> dict[Target, Origin | None]:
    origins = {target: choice.origin for choice in reversed(choices) for target in choice.targets}
    with building(origin=selector.origin or where):
        targets = selector.handler.select([c.targets for c in choices], selector.argument)
    return {target: origins.get(target) for target in targets}


def _named_apart(binaries: Sequence[BinaryPlan]) -> list[BinaryPlan]:
    """Many sources call their gpu.module @kernels; their file names then tell them apart."""
    uses = Counter(binary.name for binary in binaries)
    named: dict[str, BinaryPlan] = {}
    for binary in binaries:
        name = binary.name
        if uses[name] > 1:
            name = f"{Path(binary.source.name).stem}::{name}"
        if name in named:
            raise BuildError(
                f"the gpu.module at {named[name].location} has this name too; rename one",
                binary.location,
            )
        named[name] = dataclasses.replace(binary, name=name)
    return list(named.values())
