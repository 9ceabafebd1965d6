"""Parses Python sources, and prints each as instructions for the stack machine in decode.go.

Input is a length on a line and then that many bytes, for each source. Nothing of a source is imported or run.
"""
import _ast as ast  # the module ast would only add to the start-up time
import gc
import sys

MAX_DEPTH = int(sys.argv[1])
LONGEST_NAME = 200
FOLLOWED = {ast.Name, ast.Attribute, ast.Call, ast.NamedExpr, ast.IfExp, ast.BoolOp}
IDENTITY = {ast.Is, ast.IsNot}
SEQUENCES = (ast.Tuple, ast.List)
NO_CHILDREN = {"ctx", "op", "ops", "type_comment", "conversion", "is_async"}


class Reducer:
    """value() pushes one expression. Every other method leaves the stack as it was."""

    def __init__(self):
        self.lines = []
        self.emit = self.lines.append
        self.in_function = self.in_async = self.in_loop = False
        self.suspect = False  # of an error that only the compiler reports

    def escape(self, node):
        kind = type(node)
        if kind is ast.Name:
            self.emit(f"pass {node.lineno} {node.col_offset} {node.id}")
        elif kind in FOLLOWED or kind is ast.Constant and type(node.value) is str and "__" in node.value:
            self.value(node)
            self.emit("escape")
        elif kind is not ast.Constant and node is not None:
            VISITORS.get(kind, Reducer.children)(self, node)

    def children(self, node):
        for field in node._fields:
            if field not in NO_CHILDREN:
                child = getattr(node, field)
                if type(child) is list:
                    for item in child:
                        self.escape(item)
                elif isinstance(child, ast.AST):
                    self.escape(child)

    def drop(self, node):
        if type(node) in FOLLOWED:
            self.value(node)
            self.emit("drop")
        else:
            self.escape(node)

    def value(self, node):
        kind, emit = type(node), self.emit
        if kind is ast.Name:
            emit(f"name {node.lineno} {node.col_offset} {node.id}")
        elif kind is ast.Attribute:
            self.value(node.value)
            emit(f"member {node.lineno} {node.col_offset} {node.attr}")
        elif kind is ast.Call:
            self.value(node.func)
            for argument in node.args:
                self.value(argument)
            count = len(node.args) + self.keywords(node.keywords) if node.keywords else len(node.args)
            emit(f"call {node.lineno} {node.col_offset} {count}")
        elif kind is ast.Constant:
            text = node.value
            if type(text) is str and len(text) <= LONGEST_NAME and text.isprintable():
                emit(f"text {node.lineno} {node.col_offset} {text}")
            else:
                emit("other")
        elif kind is ast.BinOp and type(node.op) is ast.Add:
            self.value(node.left)
            self.value(node.right)
            emit(f"concat {node.lineno} {node.col_offset}")
        elif kind is ast.IfExp or kind is ast.BoolOp:
            if kind is ast.IfExp:
                self.drop(node.test)
            choices = node.values if kind is ast.BoolOp else (node.body, node.orelse)
            for choice in choices:
                self.value(choice)
            emit(f"either {node.lineno} {node.col_offset} {len(choices)}")
        elif kind is ast.NamedExpr:
            self.value(node.value)
            emit("copy")
            emit(f"walrus 0 0 {node.target.id}")
        else:
            self.escape(node)
            emit("function" if kind is ast.Lambda else "other")

    def keywords(self, keywords):
        """Returns how many values it pushed: timeit runs its setup, so that counts as an argument."""
        names = set()
        for keyword in keywords:
            self.escape(keyword.value)
            names.add(keyword.arg)
        self.suspect |= len(names) < len(keywords)
        if "setup" in names or None in names:
            self.emit("other")
            return 1
        return 0

    def assign(self, target):
        """Pops a value into a target."""
        if type(target) is ast.Name:
            self.emit(f"bind 0 0 {target.id}")
            return
        self.emit("escape")
        if type(target) is ast.Attribute:
            self.value(target.value)
            self.emit(f"store {target.lineno} {target.col_offset} {target.attr}")
        elif type(target) in SEQUENCES:
            for element in target.elts:
                self.assign_other(element)
        elif type(target) is ast.Starred:
            self.assign_other(target.value)
        else:
            self.escape(target)

    def assign_other(self, target):
        if type(target) is ast.Name:
            self.bind_other(target.id)
        elif type(target) is ast.Subscript:
            self.on_Subscript(target)
        else:
            self.emit("other")
            self.assign(target)

    def bind_other(self, name):
        self.emit("bindother 0 0 " + name)

    def statements(self, body):
        for node in body:
            VISITORS.get(type(node), Reducer.children)(self, node)

    def block(self, body):
        """Statements that may not run, or not to their end."""
        if body:
            self.emit("block")
            self.statements(body)
            self.emit("endblock")

    def on_Expr(self, node):
        if type(node.value) is not ast.Constant:
            self.drop(node.value)

    # The next three only save the time that children() would take.
    def on_Subscript(self, node):
        self.escape(node.value)
        self.escape(node.slice)

    def on_BinOp(self, node):
        self.escape(node.left)
        self.escape(node.right)

    def on_Tuple(self, node):
        for element in node.elts:
            self.escape(element)

    def on_Compare(self, node):
        visit = self.drop if IDENTITY.issuperset(map(type, node.ops)) else self.escape  # == hands its operand to __eq__
        visit(node.left)
        for operand in node.comparators:
            visit(operand)

    def on_Assign(self, node):
        target, source = node.targets[0], node.value
        if node.targets[1:] == [] and type(target) in SEQUENCES and type(source) in SEQUENCES:
            if len(target.elts) == len(source.elts) and ast.Starred not in map(type, target.elts + source.elts):
                for element in source.elts:
                    self.value(element)
                for element in reversed(target.elts):
                    self.assign(element)
                return
        if type(target) is ast.Name and target.id == "pytest_plugins":
            self.plugins(source)
        self.value(source)
        for other in node.targets[1:]:
            self.emit("copy")
            self.assign(other)
        self.assign(target)

    def plugins(self, node):
        """pytest imports the modules that this variable names."""
        for name in node.elts if type(node) in SEQUENCES else [node]:
            at = f"{name.lineno} {name.col_offset}"
            self.emit(f"name {at} __import__")
            self.value(name)
            self.emit(f"call {at} 1\ndrop")

    def on_AnnAssign(self, node):
        self.escape(node.annotation)
        if node.value:
            if getattr(node.target, "id", "") == "pytest_plugins":
                self.plugins(node.value)
            self.value(node.value)
            self.assign(node.target)
        elif type(node.target) is not ast.Name:
            self.escape(node.target)

    def on_AugAssign(self, node):
        self.escape(node.value)
        if type(node.target) is not ast.Subscript:
            self.escape(node.target)
        self.assign_other(node.target)

    def on_Delete(self, node):
        for target in node.targets if type(node) is ast.Delete else node.elts:
            if type(target) is ast.Name:
                self.emit(f"unbind 0 0 {target.id}")
            elif type(target) in SEQUENCES:
                self.on_Delete(target)
            else:
                self.assign_other(target)

    def on_Import(self, node):
        for alias in node.names:
            op = "import" if alias.asname else "importtop"
            self.emit(f"{op} {node.lineno} {node.col_offset} {alias.name}")
            self.emit(f"bind 0 0 {alias.asname or alias.name.partition('.')[0]}")

    def on_ImportFrom(self, node):
        at = f"{node.lineno} {node.col_offset}"
        self.suspect |= node.module == "__future__" or self.in_function and node.names[0].name == "*"
        for alias in node.names:
            self.emit(f"import {at} {'.' * node.level}{node.module or ''}")
            if alias.name == "*":
                self.emit("star")
            else:
                self.emit(f"member {at} {alias.name}\nbind 0 0 {alias.asname or alias.name}")

    def on_Global(self, node):
        self.suspect = True  # the name may have been used before
        for name in node.names:
            self.emit(f"{type(node).__name__.lower()} 0 0 {name}")

    def on_If(self, node):
        while True:  # a long chain of elif is no deep nesting to its writer
            self.drop(node.test)
            self.block(node.body)
            if len(node.orelse) != 1 or type(node.orelse[0]) is not ast.If:
                break
            node = node.orelse[0]
        self.block(node.orelse)

    def on_For(self, node):
        self.suspect |= type(node) is ast.AsyncFor and not self.in_async
        self.emit("block")
        if type(node) is ast.While:
            self.drop(node.test)
        else:
            self.escape(node.iter)
            self.assign_other(node.target)
        outer, self.in_loop = self.in_loop, True
        self.statements(node.body)
        self.in_loop = outer
        self.emit("endblock")
        self.block(node.orelse)

    def on_With(self, node):
        self.suspect |= type(node) is ast.AsyncWith and not self.in_async
        self.emit("block")
        for item in node.items:
            self.escape(item.context_expr)
            if item.optional_vars:
                self.assign_other(item.optional_vars)
        self.statements(node.body)
        self.emit("endblock")

    def on_Try(self, node):
        self.suspect |= any(handler.type is None for handler in node.handlers[:-1])
        for body in (node.body, node.handlers, node.orelse, node.finalbody):
            self.block(body)

    def on_ExceptHandler(self, node):
        self.escape(node.type)
        if node.name:
            self.emit(f"unbind 0 0 {node.name}")  # as Python does when the handler ends
        self.block(node.body)

    def on_match_case(self, node):
        self.suspect = True  # "case RED:" captures, and so must come last
        self.emit("block")
        self.children(node)
        self.emit("endblock")

    def on_MatchAs(self, node):
        self.children(node)
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        if name:
            self.bind_other(name)

    def on_MatchClass(self, node):
        for child in (node.cls, *node.patterns, *node.kwd_patterns):
            self.escape(child)
        for name in node.kwd_attrs:
            self.emit(f"other\nmember {node.lineno} {node.col_offset} {name}\nescape")

    def on_Return(self, node):
        self.suspect |= not (self.in_async if type(node) is ast.Await else self.in_function)
        self.suspect |= self.in_async and type(node) in (ast.Yield, ast.YieldFrom)  # then it may return no value
        self.escape(node.value)

    def on_Break(self, node):
        self.suspect |= not self.in_loop

    def header(self, node):
        for child in node.decorator_list + getattr(node, "type_params", []):
            self.escape(child)
        if node.decorator_list:
            self.emit("runs")

    def on_FunctionDef(self, node):
        spec, is_lambda = node.args, type(node) is ast.Lambda
        parameters = [p for p in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs, spec.vararg, spec.kwarg) if p]
        self.suspect |= len({p.arg for p in parameters}) < len(parameters)
        for child in (*spec.defaults, *spec.kw_defaults, *[p.annotation for p in parameters]):
            self.escape(child)
        if not is_lambda:
            self.header(node)
            self.escape(node.returns)
            self.emit(f"{'other' if node.decorator_list else 'function'}\ndef 0 0 {node.name}")
        outer = self.in_function, self.in_async, self.in_loop
        self.in_function, self.in_async, self.in_loop = True, type(node) is ast.AsyncFunctionDef, False
        self.emit("scope 0 0 function")
        for parameter in parameters:
            if parameter.arg == "monkeypatch":  # pytest's fixture
                self.emit("name 0 0 <monkeypatch>\nbind 0 0 monkeypatch")
            else:
                self.bind_other(parameter.arg)
        if is_lambda:
            self.escape(node.body)
        else:
            self.statements(node.body)
        self.emit("endscope")
        self.in_function, self.in_async, self.in_loop = outer

    def on_ClassDef(self, node):
        self.header(node)
        for child in (*node.bases, *node.keywords):
            self.escape(child)
        outer = self.in_function, self.in_loop
        self.in_function = self.in_loop = False
        self.emit("scope 0 0 class")
        self.statements(node.body)
        self.emit("endscope")
        self.in_function, self.in_loop = outer
        self.bind_other(node.name)

    def on_ListComp(self, node):
        self.escape(node.generators[0].iter)  # this one is evaluated outside
        self.emit("scope 0 0 comprehension")
        for index, loop in enumerate(node.generators):
            self.suspect |= loop.is_async and not self.in_async
            if index:
                self.escape(loop.iter)
            self.assign_other(loop.target)
            for condition in loop.ifs:
                self.drop(condition)
        for result in (node.key, node.value) if type(node) is ast.DictComp else (node.elt,):
            self.escape(result)
        self.emit("endscope")

    on_List = on_Set = on_Tuple
    on_Nonlocal = on_Global
    on_While = on_AsyncFor = on_For
    on_AsyncWith = on_With
    on_TryStar = on_Try
    on_MatchStar = on_MatchMapping = on_MatchAs
    on_Yield = on_YieldFrom = on_Await = on_Return
    on_Continue = on_Break
    on_AsyncFunctionDef = on_Lambda = on_FunctionDef
    on_SetComp = on_DictComp = on_GeneratorExp = on_ListComp


VISITORS = {getattr(ast, n[3:]): f for n, f in vars(Reducer).items() if n.startswith("on_") and hasattr(ast, n[3:])}


def reduce(source):
    try:
        tree = compile(source, "<checked>", "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        reducer = Reducer()
        reducer.statements(tree.body)
        if reducer.suspect:
            compile(source, "<checked>", "exec", dont_inherit=True)
        return reducer.lines
    except (RecursionError, MemoryError):  # the second is how the parser reports its own stack
        return ["deep"]
    except (SyntaxError, ValueError) as error:
        if type(source) is bytes and not source.isascii():
            try:
                again = reduce(source.decode())  # only for text does Python count the column in characters
                if again and again[0].startswith("syntax "):
                    return again
            except UnicodeDecodeError:
                pass
        message = str(getattr(error, "msg", error))
        at = f"{getattr(error, 'lineno', 0) or 0} {getattr(error, 'offset', 0) or 0}"
        if message.startswith(("too many nested", "too many levels")):
            return [f"deep {at}"]
        return [f"syntax {at} {' '.join(message.split())}"]


def main():
    gc.disable()  # trees have no cycles, and collecting doubles the time
    sys.setrecursionlimit(MAX_DEPTH)
    read, write = sys.stdin.buffer, sys.stdout.buffer.write
    write(" ".join(getattr(sys, "stdlib_module_names", sys.builtin_module_names)).encode() + b"\n")
    for length in read:
        lines = reduce(read.read(int(length)))
        write("\n".join(lines + ["end\n"]).encode("utf-8", "replace"))


main()
