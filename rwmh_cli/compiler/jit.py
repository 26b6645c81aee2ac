"""LLVM's text in, the address of its entry out, with the machine code cached on disk under a hash of that text."""

import contextlib
import hashlib
import os
import tempfile
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from rwmh_cli.compiler.tracing import ENTRY
from rwmh_cli.process.interrupts import in_background

# Called before a long compilation starts, so that a display can explain the wait.
on_compile: ContextVar[Callable[[], None]] = ContextVar("on_compile", default=lambda: None)

_LONG_MODULE = 4000  # instructions, which take LLVM about half a second
_HUGE_MODULE = 10_000  # past this, moving work out of loops takes LLVM quadratic time, and saves the chain little
_CHECKSUM_BYTES = 32
_llvm_lock = threading.Lock()


def compiled(module: str) -> int:
    with _llvm_lock:
        return _load(module)[0]


@cache
def cache_folder() -> Path:
    return Path(os.environ.get("RWMH_CACHE_DIR") or platformdirs.user_cache_dir("rwmh")).absolute()


@cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for. Numba's variables for them are honoured."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


@cache
def _load(module: str) -> tuple[int, object]:
    """The entry's address, and the engine that owns the memory behind it."""
    import llvmlite.binding as llvm

    toolchain = repr((llvm.llvm_version_info, llvm.get_process_triple(), processor()))
    key = hashlib.sha256(Path(__file__).read_bytes() + toolchain.encode() + module.encode()).hexdigest()
    path = cache_folder() / f"{key[:32]}.o"
    code = _read_cached(path)
    if code is None:
        if module.count("\n") > _LONG_MODULE:
            on_compile.get()()
        code = in_background(lambda: _machine_code(module))
        _write_cached(path, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(ENTRY), engine


def _target_machine() -> Any:
    import llvmlite.binding as llvm

    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"  # what MCJIT can link
    return target.create_target_machine(name, features, opt=2, reloc=relocation, codemodel="jitdefault", jit=True)


def _machine_code(text: str) -> bytes:
    import llvmlite.binding as llvm

    machine, module = _target_machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    # The vectors and the unrolling are written out already, so the lightest level has all that is needed.
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, options)
    if text.count("\n") > _HUGE_MODULE:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()  # puts variables in registers
        passes.add_simplify_cfg_pass()
    else:
        passes = builder.getModulePassManager()
    passes.run(module, builder)
    return machine.emit_object(module)


def _read_cached(path: Path) -> bytes | None:
    """The cached code, unless it is missing or fails its checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _write_cached(path: Path, code: bytes) -> None:
    # A cache that cannot be written costs time, not the run.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(path)
