import platform
import re

import numba
import numpy as np
import pytest
from llvmlite import binding

from tfscan.engines.choice import open_engine
from tfscan.engines.cpu import deepd2v as deepd2v_kernel
from tfscan.engines.cpu import kmer_cnn
from tfscan.engines.cpu import shared as shared_kernel
from tfscan.engines.hardware import Hardware

KERNELS = {
    "deepd2v": (deepd2v_kernel, "score_runs"),
    "kmer-cnn": (kmer_cnn, "score_windows"),
    "shared": (shared_kernel, "score_windows"),
}
X86 = {
    "vector": r"(mul|fmadd\d+)ps\t.*%[yz]mm",
    "scalar": r"(add|mul|div|max|fmadd\d+)ss\t",
    "integer": r"paddus[bw]\t.*%[yz]mm",
}
ARM = {"vector": r"fmla\tv\d+\.4s", "scalar": r"f(add|mul|div|maxnm|madd)\ts\d", "integer": r"uqadd\tv\d+\.(8h|16b)"}


def compiled_for(code, family, cpu=""):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(f"{family}-unknown-linux-gnu").create_target_machine(cpu)
    module = binding.parse_assembly(code.replace("llvm.x86.atomic", "count"))  # LLVM made these of reference counts
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return machine.emit_assembly(module)


@pytest.mark.slow
def test_all_of_a_kernels_arithmetic_is_vector_code_with_avx2_avx512_and_neon(each_network, monkeypatch):
    module, name = KERNELS[each_network.sizes.architecture]
    kernel = numba.njit(getattr(module, name).py_func, error_model="numpy")  # a cached one has no assembly
    monkeypatch.setattr(module, name, kernel)
    engine = open_engine(each_network.sizes, each_network.weights, Hardware("cpu", 1))
    engine.scores(np.zeros(200, np.uint8), np.array([0]))
    (signature,) = kernel.signatures
    code = kernel.inspect_llvm(signature)
    targets = [(compiled_for(code, "aarch64"), ARM)]
    if platform.machine() == "x86_64":
        targets += [(compiled_for(code, "x86_64", cpu), X86) for cpu in ("haswell", "skylake-avx512")]
    for assembly, patterns in targets:
        counts = {kind: len(re.findall(pattern, assembly)) for kind, pattern in patterns.items()}
        assert counts["vector"] >= 24
        # Only the few scores that pass a shared network's gate are blended one by one.
        assert counts["scalar"] <= (counts["vector"] // 4 if module is shared_kernel else 0), counts
        assert counts["integer"] >= 7 or module is deepd2v_kernel
