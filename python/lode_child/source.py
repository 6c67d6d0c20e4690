"""Loads from a user's file only the statements that some functions need.

Files as people have them import PyTorch, allocate tensors and run benchmarks at the top level. A
kernel needs none of that, and a compiler may have neither PyTorch nor a GPU.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import dis
import linecache
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Protocol

PARENT_PACKAGES = 4  # A relative import may climb this many folders.


@dataclass
class Statement:
    node: ast.stmt
    code: CodeType
    binds: set[str]
    uses: set[str]


class Guard(Protocol):
    """Each method raises if the source is not to be trusted."""

    def admit(self, text: str, statements: list[Statement]) -> set[str]:
        """Runs first, and returns the names whose values it must see."""

    def check(self, module: ModuleType) -> None:
        """Runs before each statement, and at the end."""


def global_names(code: CodeType, nested: bool = False) -> tuple[set[str], set[str]]:
    """Returns the module's names that the code binds, and those that it uses."""
    binds, uses = set(), set()
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            uses.add(instruction.argval)
        elif instruction.opname == "STORE_NAME" and not nested:
            binds.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            uses |= global_names(constant, nested=True)[1]
    return binds, uses


def changed_name(node: ast.stmt) -> str | None:
    """Returns NAME for a statement such as `NAME[0] = 1` or `NAME.append(1)`."""
    part: ast.AST | None = None
    if isinstance(node, ast.Assign):
        part = node.targets[0]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        part = node.value.func if isinstance(node.value.func, ast.Attribute) else None
    while isinstance(part, (ast.Attribute, ast.Subscript)):
        part = part.value
    return part.id if isinstance(part, ast.Name) else None


def is_autotuner(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(called).endswith("autotune")


def one_import_each(node: ast.stmt) -> list[ast.stmt]:
    """Splits `import a, b`, of which only one may be needed."""
    if not isinstance(node, ast.Import):
        return [node]
    return [ast.copy_location(ast.Import([alias]), node) for alias in node.names]


def parse(text: str, name: str) -> list[Statement]:
    """Drops autotuning decorators, since lode takes their place."""
    tree = ast.parse(text, name)
    for part in ast.walk(tree):
        if isinstance(part, ast.FunctionDef):
            part.decorator_list = [each for each in part.decorator_list if not is_autotuner(each)]
    # Each statement is compiled alone, so this import would not reach the others.
    postpones = any(
        isinstance(node, ast.ImportFrom)
        and node.module == "__future__"
        and "annotations" in [alias.name for alias in node.names]
        for node in tree.body
    )
    flags = __future__.annotations.compiler_flag if postpones else 0
    statements = []
    for node in (part for whole in tree.body for part in one_import_each(whole)):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            continue
        code = compile(ast.Module([node], []), name, "exec", flags, dont_inherit=True)
        binds, uses = global_names(code)
        # Triton evaluates a function's annotations, also those that Python does not.
        for part in ast.walk(node):
            if isinstance(part, (ast.AnnAssign, ast.arg)) and part.annotation:
                uses |= {n.id for n in ast.walk(part.annotation) if isinstance(n, ast.Name)}
        statements.append(Statement(node, code, binds, uses))
    return statements


def needed(statements: list[Statement], names: Iterable[str]) -> list[Statement]:
    variables = {
        name
        for each in statements
        if isinstance(each.node, (ast.Assign, ast.AnnAssign))
        for name in each.binds
    }
    wanted, kept = set(names), set[int]()
    while True:
        more = {
            place
            for place, each in enumerate(statements)
            if each.binds & wanted or changed_name(each.node) in wanted & variables
        }
        # Any name that nothing binds may come from `from module import *`.
        if wanted - set(dir(builtins)).union(*(each.binds for each in statements)):
            more |= {
                place
                for place, each in enumerate(statements)
                if isinstance(each.node, ast.ImportFrom) and each.node.names[0].name == "*"
            }
        if more <= kept:
            return [statements[place] for place in sorted(kept)]
        kept |= more
        wanted = wanted.union(*(statements[place].uses for place in kept))


def new_module(folder: str, name: str, folders: list[str]) -> ModuleType:
    """Makes an empty module that imports its neighbours by absolute and by relative names."""
    os.chdir(folder)
    sys.path[:0] = [path for path in [folder, *folders] if path not in sys.path]
    package = ""
    for level in reversed(range(PARENT_PACKAGES)):
        package += "._" if package else "lode_source"
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [os.path.normpath(os.path.join(folder, *[".."] * level))]
    module = ModuleType(f"{package}.{os.path.splitext(name)[0]}")
    module.__package__ = package
    module.__file__ = os.path.join(folder, name)
    sys.modules[module.__name__] = module
    return module


def read(name: str) -> str:
    """Reads a file of the snapshot, which is in UTF-8 whatever encoding it declares."""
    with open(name, encoding="utf-8") as file:
        text = file.read()
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    return text


def load_whole(folder: str, name: str, folders: list[str]) -> ModuleType:
    """Imports a file as Python would. Earlier files' neighbours are forgotten first, since this
    one may have others of the same names."""
    sources = os.path.realpath(os.path.join(os.environ.get("TMPDIR", ""), "..", "sources"))
    for loaded, other in list(sys.modules.items()):
        file = vars(other).get("__file__") if isinstance(other, ModuleType) else None
        if (
            isinstance(file, str)
            and "/sources/" in file
            and os.path.realpath(file).startswith(sources)
        ):
            del sys.modules[loaded]
    sys.path[:] = [each for each in sys.path if not os.path.realpath(each).startswith(sources)]
    module = new_module(folder, name, folders)
    exec(compile(read(name), name, "exec", dont_inherit=True), vars(module))
    return module


def load(module: ModuleType, names: Iterable[str], guard: Guard | None = None) -> None:
    """Runs what the names need."""
    name = os.path.basename(module.__file__ or "")
    text = read(name)
    statements = parse(text, name)
    if guard:
        names = [*names, *guard.admit(text, statements)]
    for statement in needed(statements, names):
        if guard:
            guard.check(module)
        exec(statement.code, vars(module))
    if guard:
        guard.check(module)
