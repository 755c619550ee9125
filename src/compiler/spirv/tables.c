#include "compiler/spirv/tables.h"

#include <stdio.h>

const char *instruction_name(uint32_t op) {
    static const struct {
        uint32_t op;
        const char *name;
    } names[] = {
#include <spirv_names.inc>
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].op == op) return names[i].name;
    return "unknown instruction";
}

const operator_row operator_rows[] = {
    {SpvOpIAdd, CLASS_INT, LLVMAdd},
    {SpvOpISub, CLASS_INT, LLVMSub},
    {SpvOpIMul, CLASS_INT, LLVMMul},
    {SpvOpUDiv, CLASS_INT, LLVMUDiv},
    {SpvOpSDiv, CLASS_INT, LLVMSDiv},
    {SpvOpUMod, CLASS_INT, LLVMURem},
    {SpvOpSRem, CLASS_INT, LLVMSRem},
    {SpvOpShiftLeftLogical, CLASS_INT, LLVMShl},
    {SpvOpShiftRightLogical, CLASS_INT, LLVMLShr},
    {SpvOpShiftRightArithmetic, CLASS_INT, LLVMAShr},
    {SpvOpBitwiseAnd, CLASS_INT, LLVMAnd},
    {SpvOpBitwiseOr, CLASS_INT, LLVMOr},
    {SpvOpBitwiseXor, CLASS_INT, LLVMXor},
    {SpvOpFAdd, CLASS_FLOAT, LLVMFAdd},
    {SpvOpFSub, CLASS_FLOAT, LLVMFSub},
    {SpvOpFMul, CLASS_FLOAT, LLVMFMul},
    {SpvOpFDiv, CLASS_FLOAT, LLVMFDiv},
    {SpvOpLogicalAnd, CLASS_BOOL, LLVMAnd},
    {SpvOpLogicalOr, CLASS_BOOL, LLVMOr},
    {SpvOpLogicalNotEqual, CLASS_BOOL, LLVMXor},
    {SpvOpLogicalNotEqual, CLASS_BOOL, LLVMICmp, LLVMIntNE},
    {SpvOpLogicalEqual, CLASS_BOOL, LLVMICmp, LLVMIntEQ},
    {SpvOpPtrEqual, CLASS_POINTER, LLVMICmp, LLVMIntEQ},
    {SpvOpPtrNotEqual, CLASS_POINTER, LLVMICmp, LLVMIntNE},
    {SpvOpIEqual, CLASS_INT, LLVMICmp, LLVMIntEQ},
    {SpvOpINotEqual, CLASS_INT, LLVMICmp, LLVMIntNE},
    {SpvOpULessThan, CLASS_INT, LLVMICmp, LLVMIntULT},
    {SpvOpULessThanEqual, CLASS_INT, LLVMICmp, LLVMIntULE},
    {SpvOpUGreaterThan, CLASS_INT, LLVMICmp, LLVMIntUGT},
    {SpvOpUGreaterThanEqual, CLASS_INT, LLVMICmp, LLVMIntUGE},
    {SpvOpSLessThan, CLASS_INT, LLVMICmp, LLVMIntSLT},
    {SpvOpSLessThanEqual, CLASS_INT, LLVMICmp, LLVMIntSLE},
    {SpvOpSGreaterThan, CLASS_INT, LLVMICmp, LLVMIntSGT},
    {SpvOpSGreaterThanEqual, CLASS_INT, LLVMICmp, LLVMIntSGE},
    {SpvOpFOrdEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealOEQ},
    {SpvOpFOrdNotEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealONE},
    {SpvOpLessOrGreater, CLASS_FLOAT, LLVMFCmp, LLVMRealONE},
    {SpvOpFOrdLessThan, CLASS_FLOAT, LLVMFCmp, LLVMRealOLT},
    {SpvOpFOrdLessThanEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealOLE},
    {SpvOpFOrdGreaterThan, CLASS_FLOAT, LLVMFCmp, LLVMRealOGT},
    {SpvOpFOrdGreaterThanEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealOGE},
    {SpvOpOrdered, CLASS_FLOAT, LLVMFCmp, LLVMRealORD},
    {SpvOpFUnordEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealUEQ},
    {SpvOpFUnordNotEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealUNE},
    {SpvOpFUnordLessThan, CLASS_FLOAT, LLVMFCmp, LLVMRealULT},
    {SpvOpFUnordLessThanEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealULE},
    {SpvOpFUnordGreaterThan, CLASS_FLOAT, LLVMFCmp, LLVMRealUGT},
    {SpvOpFUnordGreaterThanEqual, CLASS_FLOAT, LLVMFCmp, LLVMRealUGE},
    {SpvOpUnordered, CLASS_FLOAT, LLVMFCmp, LLVMRealUNO},
    {0},
};

const relation_row relation_rows[] = {
    {SpvOpIsNan, "isnan"},
    {SpvOpIsInf, "isinf"},
    {SpvOpIsFinite, "isfinite"},
    {SpvOpIsNormal, "isnormal"},
    {SpvOpSignBitSet, "signbit"},
    {SpvOpFOrdEqual, "isequal"},
    {SpvOpFUnordNotEqual, "isnotequal"},
    {SpvOpFOrdLessThan, "isless"},
    {SpvOpFOrdLessThanEqual, "islessequal"},
    {SpvOpFOrdGreaterThan, "isgreater"},
    {SpvOpFOrdGreaterThanEqual, "isgreaterequal"},
    {SpvOpFOrdNotEqual, "islessgreater"},
    {SpvOpOrdered, "isordered"},
    {SpvOpUnordered, "isunordered"},
    {0},
};

const conversion_row conversion_rows[] = {
    {SpvOpUConvert, UNSIGNED, UNSIGNED, LLVMZExt, LLVMTrunc},
    {SpvOpSConvert, SIGNED, SIGNED, LLVMSExt, LLVMTrunc},
    {SpvOpFConvert, FLOATING, FLOATING, LLVMFPExt, LLVMFPTrunc},
    {SpvOpConvertFToU, FLOATING, UNSIGNED, LLVMFPToUI, LLVMFPToUI},
    {SpvOpConvertFToS, FLOATING, SIGNED, LLVMFPToSI, LLVMFPToSI},
    {SpvOpConvertUToF, UNSIGNED, FLOATING, LLVMUIToFP, LLVMUIToFP},
    {SpvOpConvertSToF, SIGNED, FLOATING, LLVMSIToFP, LLVMSIToFP},
    {SpvOpSatConvertSToU, SIGNED, UNSIGNED},
    {SpvOpSatConvertUToS, UNSIGNED, SIGNED},
    {0},
};

const char *const rounding_suffixes[] = {"_rte", "_rtz", "_rtp", "_rtn"};

const fast_math_row fast_math_rows[] = {
    {SpvFPFastMathModeFastMask, LLVMFastMathAll},
    {SpvFPFastMathModeNotNaNMask, LLVMFastMathNoNaNs},
    {SpvFPFastMathModeNotInfMask, LLVMFastMathNoInfs},
    {SpvFPFastMathModeNSZMask, LLVMFastMathNoSignedZeros},
    {SpvFPFastMathModeAllowRecipMask, LLVMFastMathAllowReciprocal},
    {SpvFPFastMathModeAllowContractFastINTELMask, LLVMFastMathAllowContract},
    {SpvFPFastMathModeAllowReassocINTELMask, LLVMFastMathAllowReassoc},
    {0},
};

const atomic_row atomic_rows[] = {
    {SpvOpAtomicFAddEXT, CLASS_FLOAT, LLVMAtomicRMWBinOpFAdd},
    {SpvOpAtomicFMinEXT, CLASS_FLOAT, LLVMAtomicRMWBinOpFMin},
    {SpvOpAtomicFMaxEXT, CLASS_FLOAT, LLVMAtomicRMWBinOpFMax},
    {SpvOpAtomicExchange, CLASS_NUMBER | CLASS_POINTER, LLVMAtomicRMWBinOpXchg},
    {SpvOpAtomicIAdd, CLASS_INT, LLVMAtomicRMWBinOpAdd},
    {SpvOpAtomicISub, CLASS_INT, LLVMAtomicRMWBinOpSub},
    {SpvOpAtomicIIncrement, CLASS_INT, LLVMAtomicRMWBinOpAdd},
    {SpvOpAtomicIDecrement, CLASS_INT, LLVMAtomicRMWBinOpSub},
    {SpvOpAtomicSMin, CLASS_INT, LLVMAtomicRMWBinOpMin},
    {SpvOpAtomicUMin, CLASS_INT, LLVMAtomicRMWBinOpUMin},
    {SpvOpAtomicSMax, CLASS_INT, LLVMAtomicRMWBinOpMax},
    {SpvOpAtomicUMax, CLASS_INT, LLVMAtomicRMWBinOpUMax},
    {SpvOpAtomicAnd, CLASS_INT, LLVMAtomicRMWBinOpAnd},
    {SpvOpAtomicOr, CLASS_INT, LLVMAtomicRMWBinOpOr},
    {SpvOpAtomicXor, CLASS_INT, LLVMAtomicRMWBinOpXor},
    {0},
};

const SpvStorageClass storage_classes[] = {
    [SPACE_PRIVATE] = SpvStorageClassFunction,
    [SPACE_GLOBAL] = SpvStorageClassCrossWorkgroup,
    [SPACE_CONSTANT] = SpvStorageClassUniformConstant,
    [SPACE_LOCAL] = SpvStorageClassWorkgroup,
    [SPACE_GENERIC] = SpvStorageClassGeneric,
};

unsigned scope_number(LLVMContextRef context, SpvScope scope) {
    static const char *const names[] = {
        [SpvScopeCrossDevice] = "",        [SpvScopeDevice] = SCOPE_DEVICE,
        [SpvScopeWorkgroup] = SCOPE_GROUP, [SpvScopeSubgroup] = SCOPE_SUB_GROUP,
        [SpvScopeInvocation] = SCOPE_ITEM,
    };
    return LLVMGetSyncScopeID(context, names[scope], strlen(names[scope]));
}

const variable_row variable_rows[] = {
    {SpvBuiltInGlobalInvocationId, "get_global_id", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInGlobalSize, "get_global_size", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInGlobalOffset, "get_global_offset", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInLocalInvocationId, "get_local_id", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInWorkgroupId, "get_group_id", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInWorkgroupSize, "get_local_size", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInEnqueuedWorkgroupSize, "get_enqueued_local_size", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInNumWorkgroups, "get_num_groups", GIVES_SIZE_BY_DIMENSION},
    {SpvBuiltInGlobalLinearId, "get_global_linear_id", GIVES_SIZE},
    {SpvBuiltInLocalInvocationIndex, "get_local_linear_id", GIVES_SIZE},
    {SpvBuiltInWorkDim, "get_work_dim", GIVES_UINT},
    {SpvBuiltInSubgroupSize, "get_sub_group_size", GIVES_UINT},
    {SpvBuiltInSubgroupMaxSize, "get_max_sub_group_size", GIVES_UINT},
    {SpvBuiltInNumSubgroups, "get_num_sub_groups", GIVES_UINT},
    {SpvBuiltInNumEnqueuedSubgroups, "get_enqueued_num_sub_groups", GIVES_UINT},
    {SpvBuiltInSubgroupId, "get_sub_group_id", GIVES_UINT},
    {SpvBuiltInSubgroupLocalInvocationId, "get_sub_group_local_id", GIVES_UINT},
    {SpvBuiltInSubgroupEqMask, "get_sub_group_eq_mask", GIVES_MASK},
    {SpvBuiltInSubgroupGeMask, "get_sub_group_ge_mask", GIVES_MASK},
    {SpvBuiltInSubgroupGtMask, "get_sub_group_gt_mask", GIVES_MASK},
    {SpvBuiltInSubgroupLeMask, "get_sub_group_le_mask", GIVES_MASK},
    {SpvBuiltInSubgroupLtMask, "get_sub_group_lt_mask", GIVES_MASK},
    {0},
};

/* Those that take something other than their result's type, or that OpenCL C names otherwise. */
static const extended_row extended_exceptions[EXTENDED_COUNT] = {
    [OpenCLstd_Fract] = {.operands = "rp"},
    [OpenCLstd_Modf] = {.operands = "rp"},
    [OpenCLstd_Sincos] = {.operands = "rp"},
    [OpenCLstd_Frexp] = {.operands = "rq"},
    [OpenCLstd_Lgamma_r] = {.operands = "rq"},
    [OpenCLstd_Remquo] = {.operands = "rrq"},
    [OpenCLstd_Ldexp] = {.operands = "ri"},
    [OpenCLstd_Pown] = {.operands = "ri"},
    [OpenCLstd_Rootn] = {.operands = "ri"},
    [OpenCLstd_Ilogb] = {.operands = "x"},
    [OpenCLstd_Nan] = {.operands = "u"},
    [OpenCLstd_S_Upsample] = {.operands = "xu"},
    [OpenCLstd_U_Upsample] = {.operands = "xu"},
    [OpenCLstd_Length] = {.operands = "x"},
    [OpenCLstd_Fast_length] = {.operands = "x"},
    [OpenCLstd_Distance] = {.operands = "xx"},
    [OpenCLstd_Fast_distance] = {.operands = "xx"},
    [OpenCLstd_Select] = {.operands = "rru"},
    [OpenCLstd_Shuffle] = {.operands = "xu"},
    [OpenCLstd_Shuffle2] = {.operands = "xxu"},
    [OpenCLstd_Vloadn] = {.operands = "zsn"},
    [OpenCLstd_Vload_half] = {.operands = "zs"},
    [OpenCLstd_Vload_halfn] = {.operands = "zsn"},
    [OpenCLstd_Vloada_halfn] = {.operands = "zsn"},
    [OpenCLstd_Vstoren] = {.operands = "xzs"},
    [OpenCLstd_Vstore_half] = {.operands = "xzs"},
    [OpenCLstd_Vstore_halfn] = {.operands = "xzs"},
    [OpenCLstd_Vstorea_halfn] = {.operands = "xzs"},
    [OpenCLstd_Vstore_half_r] = {.operands = "xzsm"},
    [OpenCLstd_Vstore_halfn_r] = {.operands = "xzsm"},
    [OpenCLstd_Vstorea_halfn_r] = {.operands = "xzsm"},
    [OpenCLstd_FClamp] = {.name = "clamp", .applies_to = FLOATING},
    [OpenCLstd_FMax_common] = {.name = "max", .applies_to = FLOATING},
    [OpenCLstd_FMin_common] = {.name = "min", .applies_to = FLOATING},
};

extended_row extended_describe(uint32_t number) {
    static const struct {
        const char *name;
        unsigned operand_count;
    } grammar[EXTENDED_COUNT] = {
#include <opencl_std.inc>
    };
    if (number >= EXTENDED_COUNT || !grammar[number].name) return (extended_row){0};
    extended_row row = extended_exceptions[number];
    if (!row.name) row.name = grammar[number].name;
    if (!row.operands) row.operands = &"rrr"[3 - grammar[number].operand_count];
    if (row.name[1] == '_') {
        row.applies_to = row.name[0] == 's' ? SIGNED : UNSIGNED;
        row.name += 2;
    }
    return row;
}

#define UNIFORM(op) SpvOpGroup##op, SpvCapabilityGroups
#define UNIFORM_KHR(op) SpvOpGroup##op##KHR, SpvCapabilityGroupUniformArithmeticKHR
#define NON_UNIFORM(op, family) SpvOpGroupNonUniform##op, SpvCapabilityGroupNonUniform##family
#define INTEL(op) SpvOpSubgroup##op##INTEL, SpvCapabilitySubgroupShuffleINTEL

const collective_row collective_rows[] = {
    {UNIFORM(All), "all", "Sb", .gives_truth = true},
    {UNIFORM(Any), "any", "Sb", .gives_truth = true},
    {UNIFORM(Broadcast), "broadcast", "Svw"},
    {UNIFORM(FAdd), "add", "SGv", FLOATING},
    {UNIFORM(FMin), "min", "SGv", FLOATING},
    {UNIFORM(FMax), "max", "SGv", FLOATING},
    {UNIFORM(IAdd), "add", "SGv"},
    {UNIFORM(SMin), "min", "SGv", SIGNED},
    {UNIFORM(SMax), "max", "SGv", SIGNED},
    {UNIFORM(UMin), "min", "SGv", UNSIGNED},
    {UNIFORM(UMax), "max", "SGv", UNSIGNED},
    {NON_UNIFORM(FAdd, Arithmetic), "add", "SGvc", FLOATING},
    {NON_UNIFORM(FMul, Arithmetic), "mul", "SGvc", FLOATING},
    {NON_UNIFORM(FMin, Arithmetic), "min", "SGvc", FLOATING},
    {NON_UNIFORM(FMax, Arithmetic), "max", "SGvc", FLOATING},
    {NON_UNIFORM(IAdd, Arithmetic), "add", "SGvc"},
    {NON_UNIFORM(IMul, Arithmetic), "mul", "SGvc"},
    {NON_UNIFORM(SMin, Arithmetic), "min", "SGvc", SIGNED},
    {NON_UNIFORM(SMax, Arithmetic), "max", "SGvc", SIGNED},
    {NON_UNIFORM(UMin, Arithmetic), "min", "SGvc", UNSIGNED},
    {NON_UNIFORM(UMax, Arithmetic), "max", "SGvc", UNSIGNED},
    {NON_UNIFORM(BitwiseAnd, Arithmetic), "and", "SGvc"},
    {NON_UNIFORM(BitwiseOr, Arithmetic), "or", "SGvc"},
    {NON_UNIFORM(BitwiseXor, Arithmetic), "xor", "SGvc"},
    {NON_UNIFORM(LogicalAnd, Arithmetic), "logical_and", "SGbc", .gives_truth = true},
    {NON_UNIFORM(LogicalOr, Arithmetic), "logical_or", "SGbc", .gives_truth = true},
    {NON_UNIFORM(LogicalXor, Arithmetic), "logical_xor", "SGbc", .gives_truth = true},
    {UNIFORM_KHR(FMul), "mul", "SGv", FLOATING},
    {UNIFORM_KHR(IMul), "mul", "SGv"},
    {UNIFORM_KHR(BitwiseAnd), "and", "SGv"},
    {UNIFORM_KHR(BitwiseOr), "or", "SGv"},
    {UNIFORM_KHR(BitwiseXor), "xor", "SGv"},
    {UNIFORM_KHR(LogicalAnd), "logical_and", "SGb", .gives_truth = true},
    {UNIFORM_KHR(LogicalOr), "logical_or", "SGb", .gives_truth = true},
    {UNIFORM_KHR(LogicalXor), "logical_xor", "SGb", .gives_truth = true},
    {NON_UNIFORM(Elect, ), "elect", "S", .gives_truth = true},
    {NON_UNIFORM(All, Vote), "non_uniform_all", "Sb", .gives_truth = true},
    {NON_UNIFORM(Any, Vote), "non_uniform_any", "Sb", .gives_truth = true},
    {NON_UNIFORM(AllEqual, Vote), "non_uniform_all_equal", "Sx", .gives_truth = true},
    {NON_UNIFORM(Broadcast, Ballot), "non_uniform_broadcast", "Svu"},
    {NON_UNIFORM(BroadcastFirst, Ballot), "broadcast_first", "Sv"},
    {NON_UNIFORM(Ballot, Ballot), "ballot", "Sb"},
    {NON_UNIFORM(InverseBallot, Ballot), "inverse_ballot", "Sm", .gives_truth = true},
    {NON_UNIFORM(BallotBitExtract, Ballot), "ballot_bit_extract", "Smu", .gives_truth = true},
    {NON_UNIFORM(BallotBitCount, Ballot), "ballot", "SGm"},
    {NON_UNIFORM(BallotFindLSB, Ballot), "ballot_find_lsb", "Sm"},
    {NON_UNIFORM(BallotFindMSB, Ballot), "ballot_find_msb", "Sm"},
    {NON_UNIFORM(Shuffle, Shuffle), "shuffle", "Svu"},
    {NON_UNIFORM(ShuffleXor, Shuffle), "shuffle_xor", "Svu"},
    {NON_UNIFORM(ShuffleUp, ShuffleRelative), "shuffle_up", "Svu"},
    {NON_UNIFORM(ShuffleDown, ShuffleRelative), "shuffle_down", "Svu"},
    {INTEL(Shuffle), "shuffle", "vu"},
    {INTEL(ShuffleXor), "shuffle_xor", "vu"},
    {INTEL(ShuffleUp), "shuffle_up", "vvu"},
    {INTEL(ShuffleDown), "shuffle_down", "vvu"},
    {0},
};

bool collective_name(const collective_row *row, uint32_t scope, uint32_t operation,
                     char name[NAME_BYTES]) {
    static const char *const kinds[] = {"reduce_", "scan_inclusive_", "scan_exclusive_",
                                        "clustered_reduce_"};
    static const char *const counts[] = {"_bit_count", "_inclusive_scan", "_exclusive_scan"};
    bool khr = row->capability == SpvCapabilityGroupUniformArithmeticKHR;
    bool clusters = strchr(row->operands, 'c');
    bool clustered = operation == SpvGroupOperationClusteredReduce;
    const char *group = "sub_group_", *kind = "", *suffix = "";

    if (scope == SpvScopeWorkgroup && (khr || row->capability == SpvCapabilityGroups))
        group = "work_group_";
    else if (scope != SpvScopeSubgroup) return false;
    else if (row->capability == SpvCapabilitySubgroupShuffleINTEL) group = "intel_sub_group_";
    else if (khr || (clusters && !clustered)) group = "sub_group_non_uniform_";

    if (strchr(row->operands, 'G')) {
        if (operation >= COUNT_OF(kinds) || (clustered && !clusters)) return false;
        if (row->op == SpvOpGroupNonUniformBallotBitCount && !clustered) suffix = counts[operation];
        else kind = kinds[operation];
    }
    snprintf(name, NAME_BYTES, "%s%s%s%s", group, kind, row->name, suffix);
    return true;
}
