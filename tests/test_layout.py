"""Rules about the source as a whole, which import-linter does not check."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import fourstate


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("fourstate", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_each_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path in Path(fourstate.__file__).parent.rglob("*.py"):
        for name in re.findall(r"^class _?([A-Z]\w*)", path.read_text(), re.MULTILINE):
            homes[name].append(path.name)
    assert "Batch" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
