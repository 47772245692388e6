"""How each package is set up for a simulated GPU. docs/projects.md tells the user of all this."""

import os
import sys
from collections.abc import Callable
from typing import Any

ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


def add_to_variable(name: str, value: str, separator: str) -> None:
    values = [known for known in os.environ.get(name, "").split(separator) if known]
    if value not in values:
        os.environ[name] = separator.join([*values, value])


def add_numbas_line_tables(decorators: Any) -> None:
    import functools

    plain = decorators.jit

    @functools.wraps(plain)
    def jit(*arguments: Any, **options: Any) -> Any:
        if not options.get("debug") and os.environ.get("NUMBA_CUDA_DEBUGINFO", "0") == "0":
            options.setdefault("lineinfo", True)
        return plain(*arguments, **options)

    decorators.jit = jit


def choose_pytorchs_allocator() -> None:
    """The caching allocator would hide where a tensor ends, and when it is freed. Its settings go with it."""
    chosen = next(filter(None, map(os.environ.get, ALLOCATOR_VARIABLES)), "")
    if "backend" not in chosen:
        os.environ[ALLOCATOR_VARIABLES[0]] = "backend:cudaMallocAsync"


def set_up_pytorch(torch: Any) -> None:
    if not torch.backends.cuda.is_built():
        return
    # cuDNN needs a private interface of the driver, so it stays off even if the program turns it on.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    for setter in ("_set_cudnn_enabled", "_set_sdp_use_cudnn"):
        setattr(torch._C, setter, lambda _: None)
    vars(type(torch.backends.cudnn))["enabled"].setter = lambda _: None
    # On autograd's own thread, a kernel would have no Python line.
    torch.autograd.set_multithreading_enabled(False)


def set_up_inductor(config: Any) -> None:
    # That benchmarker would run each candidate a hundred times. The other one is Triton's.
    if hasattr(config, "use_experimental_benchmarker"):
        config.use_experimental_benchmarker = False
    # Its trees of CUDA graphs share the caching allocator's memory. Without them, each graph has its own.
    if sys.modules["torch"].cuda.get_allocator_backend() != "native":
        config.triton.cudagraph_trees = False


def set_up_extensions(cpp_extension: Any) -> None:
    has_compiler = cpp_extension.CUDA_HOME and os.path.exists(os.path.join(cpp_extension.CUDA_HOME, "bin", "nvcc"))
    if not has_compiler:
        cpp_extension.CUDA_HOME = os.environ.get("WARPSIGHT_CUDA_HOME", cpp_extension.CUDA_HOME)
    add_to_variable("NVCC_APPEND_FLAGS", "-lineinfo", " ")
    # PyTorch's headers include those of cuBLAS, cuSPARSE and cuSOLVER, which its own wheels bring.
    torch = sys.modules["torch"]
    major = (torch.version.cuda or "").partition(".")[0]
    wheels = os.path.join(os.path.dirname(torch.__path__[0]), "nvidia")
    for folder in (f"cu{major}", "cublas", "cusparse", "cusolver", "curand"):
        if os.path.isdir(headers := os.path.join(wheels, folder, "include")):
            add_to_variable("CPLUS_INCLUDE_PATH", headers, os.pathsep)


def shorten_tritons_benchmarks(testing: Any) -> None:
    """A modelled time is the same in every round, and the autotuner would ask for thousands of rounds."""
    import functools

    plain = testing.do_bench

    @functools.wraps(plain)
    def do_bench(fn: Any, warmup: float = 0, rep: float = 0, *arguments: Any, **options: Any) -> Any:
        return plain(fn, 0, 0, *arguments, **options)

    testing.do_bench = do_bench


def skip_tritons_cache_flush(driver: Any) -> None:
    """The timing model empties the caches by itself, so a benchmark need not fill 256 MB in every round."""

    def get_empty_cache_for_benchmark(_: Any) -> Any:
        return sys.modules["torch"].empty(1, device="cuda")

    driver.CudaDriver.get_empty_cache_for_benchmark = get_empty_cache_for_benchmark


def with_its_place(code: str) -> "str | None":
    """CUDA source that names the lines that it has in a caller's file, if it is written out in one."""
    import inspect
    import linecache

    frame = inspect.currentframe()
    while frame:
        path = os.path.abspath(frame.f_code.co_filename)
        before, found, _ = "".join(linecache.getlines(path)).partition(code)
        if found:
            line = before.count("\n") + 1
            quoted = path.replace("\\", "\\\\").replace('"', '\\"')
            return f'#line {line} "{quoted}"\n{code}'
        frame = frame.f_back
    return None


def set_up_cupy(cupy: Any) -> None:
    # Its memory pool would hide where an array ends, and when it is freed.
    cupy.cuda.set_allocator(cupy.cuda.malloc_async)
    plain_kernel: Any = cupy.RawKernel
    plain_module: Any = cupy.RawModule

    class AnyKernel(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, plain_kernel)

    class RawKernel(plain_kernel, metaclass=AnyKernel):  # type: ignore[misc]
        def __init__(self, code: str, name: str, options: Any = (), *arguments: Any, **others: Any) -> None:
            if code and (placed := with_its_place(code)):
                code, options = placed, (*options, "-lineinfo")
            super().__init__(code, name, options, *arguments, **others)

    class RawModule(plain_module):  # type: ignore[misc]
        def __init__(self, *, code: "str | None" = None, options: Any = (), **others: Any) -> None:
            if code and (placed := with_its_place(code)):
                code, options = placed, (*options, "-lineinfo")
            super().__init__(code=code, options=options, **others)

    RawKernel.__module__, RawKernel.__qualname__ = "cupy", "RawKernel"
    cupy.RawKernel = RawKernel
    cupy.RawModule = RawModule


def configure_jax() -> None:
    # Its check of the libraries' versions calls CUPTI, which can't run.
    os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
    # Each array is then an allocation of its own, and most of the GPU's memory is not taken at the start.
    os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")
    if "xla_gpu_autotune_level" not in os.environ.get("XLA_FLAGS", ""):
        add_to_variable("XLA_FLAGS", "--xla_gpu_autotune_level=0", " ")


def show_jax_the_gpu(hardware_utils: Any) -> None:
    """It looks for the driver's files in /dev, and without them quietly uses the CPU."""
    hardware_utils.has_visible_nvidia_gpu = lambda: True


BEFORE_IMPORT: "dict[str, Callable[[], None]]" = {
    "torch": choose_pytorchs_allocator,
    "jax._src.hardware_utils": configure_jax,
}
AFTER_IMPORT: "dict[str, Callable[[Any], None]]" = {
    "numba.cuda.decorators": add_numbas_line_tables,
    "torch": set_up_pytorch,
    "torch._inductor.config": set_up_inductor,
    "torch.utils.cpp_extension": set_up_extensions,
    "triton.testing": shorten_tritons_benchmarks,
    "triton.backends.nvidia.driver": skip_tritons_cache_flush,
    "cupy": set_up_cupy,
    "jax._src.hardware_utils": show_jax_the_gpu,
}
