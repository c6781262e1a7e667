"""Triton kernels with their launchers. Only an op that is about to run one imports them.

All kernels read fp32, fp16 or bf16, and compute and write fp32. Offsets are int64. Loop bounds are
`constexpr`, which Triton's interpreter needs.
"""
