"""`gpubuild targets`."""

from __future__ import annotations

import argparse
import textwrap

from gpubuild import _registry
from gpubuild._build import toolchains
from gpubuild._cli.table import print_table
from gpubuild._errors import PluginError
from gpubuild.plugin import Handler, TargetPlugin


def run(options: argparse.Namespace) -> None:
    plugins, broken = [], []
    for name in _registry.names():
        try:
            plugins.append(_registry.load(name))
        except PluginError as error:
            broken.append(f"\nerror: {error}")
    print(f"Compiler: {toolchains.core_problem() or 'installed'}\n\nTargets")
    for plugin in plugins:
        if isinstance(plugin, TargetPlugin):
            _print_target(plugin)
    print("Handlers")
    print_table([(p.name, p.summary) for p in plugins if isinstance(p, Handler)], indent=2)
    for complaint in broken:
        print(complaint)


def _print_target(plugin: TargetPlugin) -> None:
    unmet = toolchains.missing(plugin.toolchain)
    facts = [
        ("toolchain", toolchains.install_hint(unmet, plugin.extra) if unmet else "installed"),
        ("formats", ", ".join(f"{name} ({suffix})" for name, suffix in plugin.suffixes.items())),
        ("default", ", ".join(map(str, plugin.default_set))),
        ("chips", ", ".join(plugin.chips)),
        *((f"option {o.name}", f"{o.summary}; takes {o.takes}") for o in plugin.options),
        ("driver", plugin.driver.name if plugin.driver else "none; it only compiles"),
    ]
    print(f"  {plugin.name}: {plugin.summary}")
    rows = [
        (label if index == 0 else "", line)
        for label, text in facts
        for index, line in enumerate(
            [text] if label == "toolchain" else textwrap.wrap(text, 76, break_on_hyphens=False)
        )
    ]
    print_table(rows, indent=4)
    print()
