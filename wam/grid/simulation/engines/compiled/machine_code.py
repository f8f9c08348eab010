"""Compiles LLVM assembly to machine code for this processor and loads it, using numba's own LLVM."""

import weakref
from contextlib import ExitStack
from functools import cache
from typing import Any

import llvmlite.binding as llvm


@cache
def processor() -> tuple[str, str]:
    """The name and the features of the processor that code is made for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def compile_assembly(text: str) -> bytes:
    with llvm.create_context() as context, _module(text, context) as module:
        code: bytes = _target().emit_object(module)
    return code


class LoadedFunction:
    """The compiled function `evaluate`, which stays in memory at `address` for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        with ExitStack() as owned:
            module = _module("", owned.enter_context(llvm.create_context()))
            loader = owned.enter_context(llvm.create_mcjit_compiler(module, _target()))
            loader.add_object_file(llvm.ObjectFileRef.from_data(code))
            loader.finalize_object()
            self.address: int = loader.get_function_address("evaluate")
            # The loader must be freed before its context, and the garbage collector keeps to no order.
            weakref.finalize(self, owned.pop_all().close).atexit = False


def _module(text: str, context: Any) -> Any:
    """Each needs a context of its own, since LLVM's global one is not safe for threads and never frees anything."""
    module = llvm.parse_assembly(text, context)
    module.triple = llvm.get_process_triple()
    return module


def _target() -> Any:
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=1, codemodel="jitdefault", jit=True)
