"""The whole build: settings in, the files of each compiled module out."""

from __future__ import annotations

from concurrent.futures import Future

from gpubuild import _registry
from gpubuild._build import toolchains
from gpubuild._build.package import Package
from gpubuild._build.plan import BinaryPlan, Plan, make_plan, reporting_in
from gpubuild._build.pool import Pool
from gpubuild._build.progress import Progress
from gpubuild._errors import building
from gpubuild._model import Target
from gpubuild._settings.model import Settings
from gpubuild.plugin import Artifact


def required_toolchains(settings: Settings) -> list[str]:
    """The packages that `build` will need. Sources can name targets, so they are parsed."""
    toolchains.require_core()
    with Pool(settings.jobs, settings.timeout) as pool:
        plan = make_plan(settings, pool)
    plugins = {target.plugin for binary in plan.binaries for target in binary.targets}
    return sorted({package for name in plugins for package in _registry.target(name).toolchain})


def build(
    settings: Settings, progress: Progress, default_format: str | None = None
) -> dict[str, dict[str, bytes]]:
    """Return each module's files by name. Nothing is written, so a failure leaves nothing."""
    toolchains.require_core()
    with Pool(settings.jobs, settings.timeout) as pool:
        plan = make_plan(settings, pool, default_format)
        _require_toolchains(plan)
        for warning in plan.warnings + _unloadable(plan):
            progress.warn(warning)
        packages = {name: Package() for name in settings.modules}
        with progress.counting(sum(len(binary.targets) for binary in plan.binaries)):
            jobs = [_submit(pool, binary) for binary in plan.binaries]
            # Waiting in order makes the log, and the error that is reported, the same on every run.
            for binary, futures in zip(plan.binaries, jobs, strict=True):
                artifacts = {}
                for target, job in futures.items():
                    artifacts[target] = _result(binary, target, job)
                    progress.advance(f"{binary.module}: {binary.name} for {target}")
                packages[binary.module].add(binary.name, binary.parsed, artifacts)
    return {name: package.files() for name, package in packages.items()}


def _require_toolchains(plan: Plan) -> None:
    checked = set()
    for binary in plan.binaries:
        for target, origin in binary.targets.items():
            if target.plugin not in checked:
                checked.add(target.plugin)
                origin = origin or binary.location
                with building(module=binary.module, target=target.name, origin=origin):
                    toolchains.require_toolchain(_registry.target(target.plugin))


def _unloadable(plan: Plan) -> list[str]:
    def loads(target: Target) -> bool:
        plugin = _registry.target(target.plugin)
        return plugin.driver is not None and target.format in plugin.loadable

    return [
        f"{binary.location}: no driver can load any object of {binary.name!r}"
        for binary in plan.binaries
        if not any(map(loads, binary.targets))
    ]


def _submit(pool: Pool, binary: BinaryPlan) -> dict[Target, Future[Artifact]]:
    job = "gpubuild._build.worker:compile_object"
    return {target: pool.submit(job, binary.parsed.bytecode, target) for target in binary.targets}


def _result(binary: BinaryPlan, target: Target, job: Future[Artifact]) -> Artifact:
    with (
        building(module=binary.module, target=str(target)),
        reporting_in(binary.source, otherwise=binary.location),
    ):
        return job.result()
