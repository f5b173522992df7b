"""What is wrong with a routine or a library, and what it needs. No user's code is run here."""

import ast
import keyword
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from etlcore.definitions.flow import Flow, Reference
from etlcore.errors import Problem, suggestion
from etlcore.fields import CONTROL_COLUMNS, Structure
from etlcore.formulas.reference.tables import REFERENCE_FLOW
from etlcore.routines.catalog import CONTEXT, EXTRACTOR_CONTEXT, TEMPLATES
from etlcore.routines.checks import reading_code
from etlcore.routines.checks.names import name_faults
from etlcore.routines.places import CodePath

MAX_CODE_CHARACTERS = 1_000_000

_Finding = tuple[str, ast.expr | ast.stmt | None]


def check_code(path: CodePath, code: str, function: str | None, flow: Flow) -> list[Problem]:
    """`function` is the one that the code must define; None for a global part or a library."""
    path = tuple(path)
    if len(code) > MAX_CODE_CHARACTERS:
        text = f"The code has more than {MAX_CODE_CHARACTERS:,} characters. Keep data in a store."
        return [Problem(path, text)]
    try:
        tree = reading_code.parse(code)
    except SyntaxError as error:
        return [Problem(path, f"This is not valid Python: {error.msg}.", error.lineno, error.offset)]
    except reading_code.UNREADABLE as error:
        cause = str(error) if isinstance(error, ValueError) else "it is nested too deeply"
        return [Problem(path, f"Python cannot read this code: {cause}.")]
    findings = [
        *(_function_faults(tree, function) if function else ()),
        *_unknown_imports(tree, flow),
        *(name_faults(path, code, flow) if path else ()),
        *_context_faults(tree, flow, has_extractor=path[:1] in (("sources",), ("libraries",))),
        *(_extractor_faults(tree, path, flow) if function == "extract" else ()),
        *(_unknown_fields(tree, path, flow) if function == "rule" else ()),
    ]
    problems = [
        Problem(path, text, node.lineno if node else 1, node.col_offset + 1 if node else None)
        for text, node in findings
    ]
    if function in ("start_routine", "end_routine"):
        problems += _forgotten_return(path, reading_code.find_function(tree, function))
    if len(path) > 1 and path[0] == "libraries":
        problems += _library_name_problems(str(path[1]))
    return sorted(problems, key=lambda problem: problem.line or 0)


def check_library(flow: Flow, name: str) -> list[Problem]:
    return check_code(("libraries", name), flow.libraries[name].code, None, flow)


def code_needs(code: str, flow: Flow) -> set[Reference]:
    """The libraries that the code imports, and the stores, meanings and conversions that it quotes."""
    tree = reading_code.parse_or_empty(code)
    needs = {Reference("libraries", name) for name, _ in reading_code.imports(tree) if name in flow.libraries}
    texts = {text.casefold() for text in reading_code.named_texts(tree) | reading_code.formula_words(tree)}
    for kind in ("stores", "meanings", "conversions"):
        needs.update(Reference(kind, name) for name in getattr(flow, kind) if name.casefold() in texts)
    return needs


def assigned_fields(code: str, structure: Structure) -> list[str]:
    """A proposal for `end_routine_fields`."""
    assigned = reading_code.assigned_columns(reading_code.parse_or_empty(code))
    return [name for name in structure.names if name in assigned]


def _function_faults(tree: ast.Module, name: str) -> Iterator[_Finding]:
    head = next(line for line in TEMPLATES[name].splitlines() if line.startswith("def "))
    return _signature_faults(tree, name, head.rstrip(":"))


def _signature_faults(tree: ast.Module, name: str, head: str) -> Iterator[_Finding]:
    function = reading_code.find_function(tree, name)
    if function is None:
        if name not in _bound_otherwise(tree):
            others = (node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
            yield f'The code must define the function "{head}".', next(others, None)
        return
    arguments, given = function.args, head.count(",") + 1
    count = len(arguments.posonlyargs) + len(arguments.args)
    takes_them = count - len(arguments.defaults) <= given and (count >= given or arguments.vararg)
    if not function.decorator_list and (not takes_them or None in arguments.kw_defaults):
        yield f'The function takes {"two parameters" if given == 2 else "one parameter"}: "{head}".', function


def _extractor_faults(tree: ast.Module, path: CodePath, flow: Flow) -> Iterator[_Finding]:
    source = flow.sources[str(path[1])]
    extract = reading_code.find_function(tree, "extract")
    outputs = ast.Yield | ast.YieldFrom | ast.Return | ast.Raise
    if extract and not any(isinstance(node, outputs) for node in ast.walk(extract)):
        yield "The function delivers nothing. Yield dicts or DataFrames.", extract
    if reading_code.find_function(tree, "present") or "present" in _bound_otherwise(tree):
        yield from _signature_faults(tree, "present", "def present(ctx)")
    elif source.delta and source.delta.type == "number":
        yield 'A delta by number needs "def present(ctx)", which returns the highest number so far.', None
    for node in () if source.connection else ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name(id="ctx"), attr="connection", ctx=ast.Load()):
                yield 'The source has no "connection". Choose one to use ctx.connection.', node
                return


def _forgotten_return(path: tuple[str | int, ...], function: ast.FunctionDef | None) -> Iterator[Problem]:
    nodes = list(ast.walk(function)) if function else []
    if not function or not function.args.args or any(isinstance(node, ast.Return) for node in nodes):
        return
    package = function.args.args[0].arg
    for node in nodes:
        if isinstance(node, ast.Name) and node.id == package and isinstance(node.ctx, ast.Store):
            text = f'This makes a new frame, but the routine never returns it. End with "return {package}".'
            yield Problem(path, text, node.lineno, is_warning=True)
            return


def _bound_otherwise(tree: ast.Module) -> set[str]:
    """As by `from my_library import rule` or `rule = my_library.rule`."""
    names = set[str]()
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign):
            names.update(target.id for target in node.targets if isinstance(target, ast.Name))
    return names


def _unknown_imports(tree: ast.Module, flow: Flow) -> Iterator[_Finding]:
    tried = {node for each in ast.walk(tree) if isinstance(each, ast.Try) for node in each.body}
    for name, node in reading_code.imports(tree):
        if name not in flow.libraries and node not in tried and not _can_import(name):
            nearest = suggestion(name, flow.libraries)
            yield f'"{name}" is neither a library nor an installed module.{nearest}', node


def _context_faults(tree: ast.Module, flow: Flow, has_extractor: bool) -> Iterator[_Finding]:
    names = [entry.name for entry in (*CONTEXT, *(EXTRACTOR_CONTEXT if has_extractor else ()))]
    members = dict.fromkeys(name.split(".")[1] for name in names)
    senders = [name.rpartition(".")[2] for name in names if name.startswith("ctx.monitor.")]
    if any(
        isinstance(node, ast.Name) and node.id == "ctx" and isinstance(node.ctx, ast.Store)
        for node in ast.walk(tree)
    ):
        return
    members |= dict.fromkeys(
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name(id="ctx"), attr=name) if name not in members:
                yield f'ctx has no "{name}".{suggestion(name, members)}', node
            case ast.Attribute(value=ast.Attribute(value=ast.Name(id="ctx"), attr="monitor"), attr=name):
                if name not in senders:
                    yield f'ctx.monitor has no "{name}".{suggestion(name, senders)}', node
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="ctx"), attr="read" | "lookup"), args=[first, *_]
            ):
                store = reading_code.text_of(first)
                if store is not None and store not in flow.stores | REFERENCE_FLOW.stores:
                    yield f'There is no store "{store}".{suggestion(store, flow.stores)}', first


def _unknown_fields(tree: ast.Module, path: CodePath, flow: Flow) -> Iterator[_Finding]:
    rule = reading_code.find_function(tree, "rule")
    transformation = flow.transformations.get(str(path[1])) if len(path) > 1 else None
    source = transformation and flow.find_structure(transformation.source)
    if not rule or not source or rule.decorator_list:
        return
    uses = list(reading_code.record_uses(rule))
    if any(isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) for _, node in uses):
        return
    known = [*flow.get(source).fields, *CONTROL_COLUMNS]
    for name, node in uses:
        if name is not None and name not in known:
            yield f'{source.name} has no field "{name}".{suggestion(name, known)}', node


def _library_name_problems(name: str) -> list[Problem]:
    if not name.isidentifier() or keyword.iskeyword(name):
        text = f'Python cannot import "{name}". Use letters, digits and "_", and no keyword or leading digit.'
    elif name in sys.stdlib_module_names or _is_installed(name):
        text = f'"{name}" is the name of an installed module. Choose another, such as "my_{name}".'
    else:
        return []
    return [Problem(("libraries", name), text)]


def _can_import(name: str) -> bool:
    return _is_installed(name) or find_spec(name) is not None


def _is_installed(name: str) -> bool:
    """A mere folder of that name does not count."""
    if name in sys.modules or name == "pandas":  # Only a routine's process can import pandas.
        return True
    spec = find_spec(name)
    return spec is not None and spec.origin is not None
