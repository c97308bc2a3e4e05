"""The environment in which jobs give the same bytes in every process, and on CPUs with AVX2."""

import numpy as np

# Sums split over threads round differently, and results must not depend on `--cores`.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def job_environment(pin_instructions: bool) -> dict[str, str]:
    """To be set before Python starts. The hash seed fixes the order of a set of strings."""
    variables = {**_ONE_THREAD, "PYTHONHASHSEED": "0"}
    # NumPy's names for these depend on its version, so it is asked for them.
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    found = [*simd.get("baseline", []), *simd.get("found", [])]
    if not pin_instructions or not {"AVX2", "X86_V3"} & set(found):
        return variables
    optional = [*simd.get("found", []), *simd.get("not found", [])]
    wider = sorted(name for name in optional if name.startswith(("AVX512", "X86_V4")))
    return {**variables, **_AVX2, "NPY_DISABLE_CPU_FEATURES": " ".join(wider)}
