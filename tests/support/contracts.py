"""A kind of contract for `lint-imports`, whose own kinds count an import inside a function like any other."""

import ast
from pathlib import Path

from importlinter.contracts.forbidden import ForbiddenContract

ROOT = Path(__file__).resolve().parents[2]


class ForbiddenAtStart(ForbiddenContract):
    """Follows only the imports that run when a module is imported."""

    def check(self, graph, verbose, **options):
        for module in [each for each in graph.modules if graph.find_modules_directly_imported_by(each)]:
            path = ROOT / module.replace(".", "/")
            file = path / "__init__.py" if (path / "__init__.py").exists() else path.with_suffix(".py")
            lines = set(_lines_of_imports(ast.parse(file.read_bytes())))
            for imported in graph.find_modules_directly_imported_by(module):
                details = graph.get_import_details(importer=module, imported=imported)
                if lines.isdisjoint(each["line_number"] for each in details):
                    graph.remove_import(importer=module, imported=imported)
        return super().check(graph, verbose, **options)


def _lines_of_imports(node):
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from range(node.lineno, node.end_lineno + 1)
        case ast.FunctionDef() | ast.expr() | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _lines_of_imports(child)
