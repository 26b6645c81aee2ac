"""Source text in, the address of a compiled function out, with the machine code cached on disk.

Numba compiles, and llvmlite loads the result. A warm start therefore never imports Numba, which would cost as much
as all the rest of a small run.
"""

import contextlib
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from rwmh_cli.errors import RunError
from rwmh_cli.process.interrupts import in_background

# Called before a compilation starts, so that a display can explain the wait.
on_compile: ContextVar[Callable[[], None]] = ContextVar("on_compile", default=lambda: None)

_ENTRY = "rwmh_entry"
_COMPILED_FILES = ("compiler/*.py", "moves/*.py", "engine/*.py")
_COMPILER = """
import pathlib, sys
from rwmh_cli.compiler.jit import _machine_code
pathlib.Path("code").write_bytes(_machine_code(sys.stdin.buffer.read().decode()))
"""
_llvm_lock = threading.Lock()


def compile_source(source: str) -> int:
    """The address of `entry` in the source: a function of 64-bit integers that returns nothing."""
    with _llvm_lock:
        return _load(source)[0]


@cache
def cache_folder() -> Path:
    return Path(os.environ.get("RWMH_CACHE_DIR") or platformdirs.user_cache_dir("rwmh")).absolute()


@cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for. Numba's variables override them."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


@cache
def _load(source: str) -> tuple[int, object]:
    """The entry's address, and the engine that owns the memory behind it."""
    import llvmlite.binding as llvm

    path = cache_folder() / f"{hashlib.sha256(_fingerprint() + source.encode()).hexdigest()[:32]}.o"
    code = _read_cached(path)
    if code is None:
        on_compile.get()()
        compiler = _machine_code if _numba_is_untouched() else _machine_code_elsewhere
        code = in_background(lambda: compiler(source))
        _write_cached(path, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(_ENTRY), engine


@cache
def _fingerprint() -> bytes:
    """Everything besides the source text that the machine code depends on."""
    import llvmlite.binding as llvm

    files = (path for pattern in _COMPILED_FILES for path in sorted(Path(__file__).parent.parent.glob(pattern)))
    toolchain = repr((llvm.llvm_version_info, llvm.get_process_triple(), processor()))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files) + toolchain.encode()).digest()


def _target_machine() -> Any:
    import llvmlite.binding as llvm

    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"  # as Numba has it, for MCJIT
    return target.create_target_machine(name, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


def _numba_is_untouched() -> bool:
    """Under a user's settings, Numba makes no code, or code that crashes a process in which Numba is not loaded."""
    loaded_by_user = "numba" in sys.modules and "rwmh_cli.compiler.simd" not in sys.modules
    return not (loaded_by_user or Path(".numba_config.yaml").exists() or _numba_settings())


def _numba_settings() -> list[str]:
    return [name for name in os.environ if name.startswith("NUMBA_") and not name.startswith("NUMBA_CPU_")]


def _machine_code_elsewhere(source: str) -> bytes:
    """From a process that has none of those settings."""
    environment = {name: value for name, value in os.environ.items() if name not in _numba_settings()}
    environment["PYTHONPATH"] = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-c", _COMPILER]
        done = subprocess.run(command, input=source.encode(), capture_output=True, env=environment, cwd=empty)
        if done.returncode:
            raise RunError(f"Compiling failed:\n{done.stderr.decode(errors='replace')}")
        return Path(empty, "code").read_bytes()


def _machine_code(source: str) -> bytes:
    import llvmlite.binding as llvm
    import numba
    from numba.core.compiler_lock import global_compiler_lock

    namespace: dict[str, Any] = {"__name__": "rwmh_compiled"}
    exec(source, namespace)
    signature = numba.void(*[numba.int64] * namespace["entry"].__code__.co_argcount)
    with global_compiler_lock:
        compiled = numba.cfunc(signature, error_model="numpy", forceinline=True, _nrt=False)(namespace["entry"])
        module = llvm.parse_assembly(compiled.inspect_llvm())
        for function in module.functions:
            if function.name == compiled.native_name:
                function.name = _ENTRY
            elif not function.is_declaration:
                function.linkage = "internal"
        # Drops the copies of inlined functions, which would double the time to emit code.
        machine, passes = _target_machine(), llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return machine.emit_object(module)


def _read_cached(path: Path) -> bytes | None:
    """The cached code, unless it is missing or fails its checksum."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None


def _write_cached(path: Path, code: bytes) -> None:
    # A cache that cannot be written costs time, not the run.
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        Path(file.name).replace(path)
