"""Turn a shape into machine code for this CPU, through llvmlite. One thread calls it at a time."""

import os
import platform
from collections.abc import Callable
from functools import cache

from llvmlite import binding as llvm

from olap.jit import ir
from olap.jit.shapes import Shape


def compile_shape(shape: Shape) -> tuple[int, Callable[[], None]]:
    """The address of its function, and what frees that."""
    # A context keeps all types and constants that it has seen, so each compile has its own.
    with llvm.create_context() as context, llvm.parse_assembly(ir.write(shape), context) as module:
        module.verify()
        image = _code_generator().emit_object(module)
    # An engine frees its code only as a whole, so each function has one, which only loads it.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(image))
    engine.finalize_object()
    return engine.get_function_address(ir.FUNCTION_NAME), engine.close


def _target_machine() -> llvm.TargetMachine:
    if os.environ.get("OLAP_ISA") == "sse2" and platform.machine() == "x86_64":
        cpu, features = "x86-64", ""
    else:
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu, features, opt=1, jit=True)


@cache
def _code_generator() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.check_jit_execution()
    return _target_machine()
