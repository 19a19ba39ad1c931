"""numba's compiler, without the work that kernels do not need. It takes about half as long.

Kernels hold no Python objects, no closures and no array expressions, and count no references. So
most of numba's passes have nothing to do, and LLVM need optimise only once, where numba asks three
times. The rest of the time follows the amount of code that numba writes, which is cut here too.

All this rests on numba's private parts; `jit` does without it if they change.
"""

import copy
import gc
import operator
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import IRProcessing
from numba.extending import intrinsic

_NEEDLESS_PASSES = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "InlineInlinables"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
    *("InlineOverloads", "NopythonRewrites"),
    *("IRLegalization", "AnnotateTypes"),  # the first releases each variable after its last use
}


class KernelCompiler(Compiler):
    """The `pipeline_class` for kernels, and for their inlined pieces."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _InlinedLibrary if state.flags.forceinline else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _remembering(state.typingctx)
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (_LowerBriefly if step is NativeLowering else step, name)
            for step, name in pipeline.passes
            if step.__name__ not in _NEEDLESS_PASSES
        ]
        pipeline.add_pass_after(_ReplaceBuiltins, IRProcessing)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # it would walk the growing code again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


@cache
def _remembering(typing: Any) -> Any:
    """A copy of numba's typing context that works out each call's signature only once."""
    remembered = cache(lambda called, *kinds: typing.resolve_function_type(called, kinds, {}))

    def resolve(called: Any, kinds: Any, named: Any) -> Any:
        if named or not all(isinstance(kind, types.Type) for kind in kinds):
            return typing.resolve_function_type(called, kinds, named)
        return remembered(called, *kinds)

    own = copy.copy(typing)
    own.resolve_function_type = resolve
    return own


class _KernelLibrary(JITCodeLibrary):
    """Optimised once, when all its pieces are linked in."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks the arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _InlinedLibrary(_KernelLibrary):
    """Never run by itself, so it is neither optimised nor turned into machine code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


def _extreme(beats: Any) -> Any:
    def of_two(typing: Any, one: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, pair: Any) -> Any:
            compare = context.get_function(beats, types.boolean(kind, kind))
            return builder.select(compare(builder, pair[::-1]), *pair[::-1])

        kind = types.unliteral(typing.unify_types(one, other))
        return kind(kind, kind), emit

    return intrinsic(of_two)


@intrinsic
def _whole(typing: Any, number: Any) -> Any:
    kind = types.unliteral(number) if isinstance(number, types.Integer) else types.intp
    return kind(kind), lambda context, builder, _, cast: cast[0]


_BUILTINS = {
    ("min", 2): _extreme(operator.lt),
    ("max", 2): _extreme(operator.gt),
    ("int", 1): _whole,
}


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceBuiltins(FunctionPass):
    """numba compiles `min`, `max` and `int` as functions of their own, for each type of number."""

    _name = "superpixels_replace_builtins"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for call in block.find_exprs("call"):
                [called, *others] = state.func_ir._definitions[call.func.name]
                if isinstance(called, ir.Global) and not others:
                    called.value = _BUILTINS.get((called.name, len(call.args)), called.value)
        return True


class _BriefLowering(Lower):
    """Reads and writes an array's elements in a quarter of numba's instructions."""

    def post_block(self, block: Any) -> None:
        """Tell LLVM not to unroll a loop of unknown length: ours are short, and it is much code."""
        super().post_block(block)
        if any(self.blkmap[to].is_terminated for to in block.terminator.get_targets()):  # back
            module = self.module
            loop = module.add_metadata([module.add_metadata(["llvm.loop.unroll.runtime.disable"])])
            loop.operands = (loop, loop.operands[-1])  # LLVM knows such a node by its naming itself
            self.builder.block.terminator.set_metadata("llvm.loop", loop)

    def lower_getitem(self, wanted: Any, source: Any, array: Any, index: Any, call: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(wanted, source, array, index, call)
        value = self.context.unpack_value(self.builder, call.return_type, address)
        return self.context.cast(self.builder, value, call.return_type, wanted)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, call)
        dtype = self.typeof(array.name).dtype
        return self.context.pack_value(self.builder, dtype, self._cast_var(value, dtype), address)

    def _address(self, array: Any, index: Any) -> Any:
        """Of a number in a C-ordered array; None for all else, and where bounds are checked."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        several = isinstance(index_kind, types.BaseTuple)
        axes = list(index_kind) if several else [index_kind]
        if self.context.enable_boundscheck or not (
            isinstance(kind, types.Array)
            and (kind.layout, kind.ndim, kind.aligned) == ("C", len(axes), True)
            and isinstance(kind.dtype, types.Number | types.Boolean)
            and all(isinstance(axis, types.Integer) for axis in axes)
        ):
            return None
        builder, model = self.builder, self.context.data_model_manager[kind]
        array, index = self.loadvar(array.name), self.loadvar(index.name)
        shape, offset = model.get(builder, array, "shape"), self.context.get_constant(types.intp, 0)
        for i, axis in enumerate(axes):
            at = builder.extract_value(index, i) if several else index
            at = self.context.cast(builder, at, axis, types.intp)
            length = builder.extract_value(shape, i)
            if axis.signed and getattr(axis, "literal_value", -1) < 0:
                from_the_end = builder.icmp_signed("<", at, at.type(0))
                at = builder.select(from_the_end, builder.add(at, length), at)
            offset = builder.add(builder.mul(offset, length), at) if i else at
        return builder.gep(model.get(builder, array, "data"), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerBriefly(NativeLowering):
    _name = "superpixels_lowering"
    lowering_class = _BriefLowering
