"""All that Junctura takes from outside numba's stable interface.

These may change in any minor release, so pyproject.toml caps numba's version. Before raising the
cap, check this module and run the tests of the text scanner.
"""

from typing import Any

from llvmlite import binding
from numba import types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

# Options of `njit`. Without its runtime a function counts no references, and cannot allocate.
NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}
# For a function that only compiled code calls. The wrappers cost compile time.
NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def host_cpu_name() -> str:
    """The processor that numba compiles for, such as "znver3"."""
    return str(binding.get_host_cpu_name())


def _load_int64(typing_context: Any, data: Any, index: Any) -> Any:
    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = context.make_array(data)(context, builder, arguments[0]).data
        word = context.get_value_type(types.int64).as_pointer()
        return builder.load(builder.bitcast(builder.gep(start, [arguments[1]]), word), align=1)

    return types.int64(data, types.int64), load


# In compiled code: the eight bytes from `data[index]` on, unaligned and with no bounds check.
load_int64: Any = intrinsic(_load_int64)
# In compiled code: the number of zero bits below an integer's lowest one.
trailing_zeros: Any = numbers.trailing_zeros
