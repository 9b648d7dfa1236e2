"""Calls of the user's own routines, checked against their signatures."""

from dataclasses import replace

from sqlglot import exp

from napkin_core.columns.types import NULL, NUMBERS, UNKNOWN, SqlType
from napkin_core.diagnostics import hints
from napkin_core.dialects.model import Family
from napkin_core.files import shown
from napkin_core.names import Name, Part
from napkin_core.sql.resolve.analysis import Analysis, Instance
from napkin_core.sql.resolve.calls import arguments_of
from napkin_core.sql.resolve.meetings import Coercion, TypedNode, clash, is_text_literal, unify
from napkin_core.sql.routines import Routine


def called_name(a: Analysis, call: exp.Expr, qualifiers: list[str]) -> Name | None:
    start, end = call.meta_get("start"), call.meta_get("end")
    if isinstance(call, exp.Anonymous):
        last = call.name
    elif start is not None and end is not None:
        last = a.text.value[start : end + 1]
    else:
        return None
    texts = [piece for text in [*qualifiers, last] for piece in text.split(".")]
    return Name(tuple(map(Part.of, texts)), a.dialect.tables)


def routines_called(a: Analysis, name: Name | None) -> list[Routine]:
    if name is None:
        return []
    if own := a.context.routines.get(str(name).lower()):
        return [own]
    return a.context.functions.find(name) if a.context.functions else []


def refuse_if_unknown(a: Analysis, call: exp.Expr, name: Name) -> None:
    hint = a.context.functions.suggest(name) if a.context.functions else None
    if hint:
        token = (
            exp.Identifier().update_positions(call) if call.meta_get("start") is not None else call
        )
        a.report(token, "unknown-function", f"there is no routine {name}", hint)


def own_call(a: Analysis, node: exp.Expr, overloads: list[Routine]) -> Instance:
    """Its arguments have their types."""
    call = node.expression if isinstance(node, exp.Dot) else node
    arguments = arguments_of(node)
    possible = [routine for routine in overloads if routine.takes(len(arguments))]
    operands = in_order(a, possible[0], arguments) if possible else []
    fitting = [routine for routine in possible if not _misfit(a, routine, operands)]
    routine = a.own_calls[id(node)] = (fitting or possible or overloads)[0]
    hint = (
        f"it is defined at {shown(routine.place.file)}:{routine.place.line}"
        if routine.statement
        else None
    )
    signature = routine.signature(a.dialect)
    if not possible:
        count = f"{len(arguments)} argument{'s' * (len(arguments) != 1)}"
        a.report(call, "bad-call", f"{signature} is called with {count}", hint)
    elif misfit := _misfit(a, routine, operands):
        given = f"{a.spelling(misfit.node)}, which is {misfit.type.sql(a.dialect)}"
        message = f"{signature} cannot take {given}"
        a.report(misfit.node, "bad-call", message, hint)
    elif a.context.functions:
        if routine.native and len(operands) > 1:
            unify(a, operands[:2], Coercion.COMPARISON)
        found = a.context.functions.instance(routine, a.context, tuple(o.type for o in operands))
        cause = found.mistake
        if cause and cause.code == "unknown-field" and cause.place.file == a.place(call).file:
            a.diagnostics.append(
                replace(
                    cause,
                    hint=hints(cause.hint, f"that is the argument at line {a.place(call).line}"),
                )
            )
        elif cause:
            where = f"{shown(cause.place.file)}:{cause.place.line}"
            a.report(
                call,
                "bad-call",
                f"{routine.name} cannot take these arguments",
                f"at {where}, {cause.message}",
            )
        return found
    return Instance(routine.returns or UNKNOWN, routine.columns)


def in_order(a: Analysis, routine: Routine, arguments: list[exp.Expr]) -> list[TypedNode]:
    names = [parameter.name for parameter in routine.parameters]
    placed: dict[int, exp.Expr] = {}
    for position, argument in enumerate(arguments):
        if isinstance(argument, exp.Kwarg | exp.PropertyEQ):
            name = argument.this.name.lower()
            if name not in names:
                a.report(
                    argument,
                    "bad-call",
                    f'{routine.signature(a.dialect)} has no parameter "{name}"',
                )
            position, argument = (
                names.index(name) if name in names else position,
                argument.expression,
            )
        placed[position] = argument
    nodes = [placed.get(position, exp.Null()) for position in range(max(placed, default=-1) + 1)]
    return [TypedNode(node, a.types.get(id(node), NULL)) for node in nodes]


def _misfit(a: Analysis, routine: Routine, operands: list[TypedNode]) -> TypedNode | None:
    dialect = a.dialect
    for parameter, operand in zip(
        routine.parameters[: -1 if "VARIADIC" in routine.traits else None], operands, strict=False
    ):
        wanted, found = parameter.type, operand.type
        if is_text_literal(operand.node) and wanted.family in dialect.text_literals_become:
            continue
        pair = (
            clash(wanted, found, dialect)
            if not operand.node.find(exp.Array, exp.Struct, exp.Tuple)
            else None
        )
        is_widened = found.kind == "DATE" and wanted.kind == "TIMESTAMP"
        if pair in dialect.refuses and not is_widened:
            return operand
        if dialect.strict_arguments and _is_narrowed(found, wanted) and not operand.node.is_number:
            return operand
    return None


def _is_narrowed(found: SqlType, wanted: SqlType) -> bool:
    if found.approximate or not found.family is wanted.family is Family.NUMBER:
        return False
    return NUMBERS.index(found.kind) > NUMBERS.index(wanted.kind)
