// Integer, bit and predicate operations, on the vector and the uniform datapath.
#include "vectors.h"

#define ARITHMETIC(T)                                                                                   \
    EXPR(T, a + b + c) EXPR(T, a - b - c) EXPR(T, -a + b) EXPR(T, a * b + c) EXPR(T, a * b - c)         \
    EXPR(T, c - a * b) EXPR(T, b ? a / b : c) EXPR(T, b ? a % b : c) EXPR(T, a / 7) EXPR(T, a % 1000)   \
    EXPR(T, min(a, b)) EXPR(T, max(a + b, c)) EXPR(T, min(a - b, c)) EXPR(T, max(max(a, b), c))         \
    EXPR(T, a << (b & 31)) EXPR(T, a >> (b & 31)) EXPR(T, (a << 5) + b) EXPR(T, (a >> 3) + b)           \
    EXPR(T, b - (a << 2)) EXPR(T, (a & b) | (~a & c)) EXPR(T, a ^ b ^ ~c) EXPR(T, a < b ? a : c)        \
    EXPR(T, a <= b && b != c) EXPR(T, a > b || b == c) EXPR(T, (a >= b) ^ (b < c))                      \
    EXPR(T, (a & b) ? c : a) EXPR(T, a + (b < c)) EXPR(T, a - (b > c))                                  \
    EXPR(T, (p + q) ^ a) EXPR(T, (p - q) ^ a) EXPR(T, (p * q + 9) ^ a) EXPR(T, (p << (q & 31)) ^ a)     \
    EXPR(T, (p >> (q & 31)) ^ a) EXPR(T, ((p << 4) + q) ^ a) EXPR(T, (p < q ? p + 1 : q * 3) ^ a)       \
    EXPR(T, (p / 12) ^ a) EXPR(T, ((p & q) ? p - 5 : q >> 2) ^ a)
ARITHMETIC(int) ARITHMETIC(u32) ARITHMETIC(s64) ARITHMETIC(u64)

PTX2(u32, "mul.hi.s32") PTX2(u32, "mul.hi.u32") PTX2(u64, "mul.hi.s64") PTX2(u64, "mul.hi.u64")
PTX3(u32, "mad.hi.s32") PTX3(u32, "mad.hi.u32") PTX3(u32, "mad.hi.sat.s32") PTX2(u32, "add.sat.s32") PTX2(u32, "sub.sat.s32")
PTX2(u32, "mul24.lo.s32") PTX2(u32, "mul24.hi.u32") PTX3(u32, "mad24.hi.s32") PTX3(u32, "sad.s32") PTX3(u32, "sad.u32")
PTX2(u32, "div.s32") PTX2(u32, "rem.u32") PTX2(u64, "div.u64") PTX2(u64, "rem.s64") PTX2(u16, "div.u16") PTX2(u16, "min.s16")
PTX2(u32, "shl.b32") PTX2(u32, "shr.u32") PTX2(u32, "shr.s32") PTX2(u32, "min.relu.s32") PTX2(u32, "max.relu.s16x2")
PTX2(u32, "add.u16x2") PTX2(u32, "min.u16x2") PTX2(u32, "max.s16x2")
PTX3(u32, "shf.l.wrap.b32") PTX3(u32, "shf.r.wrap.b32") PTX3(u32, "shf.l.clamp.b32") PTX3(u32, "shf.r.clamp.b32")
PTX3(u32, "bfe.u32") PTX3(u32, "bfe.s32") PTX_AS(u32, u32, u32, "bfi.b32 %0, %1, %2, %3, 5")
PTX2(u32, "bmsk.clamp.b32") PTX2(u32, "bmsk.wrap.b32") PTX2(u32, "szext.wrap.s32") PTX2(u32, "szext.clamp.s32")
PTX2(u32, "szext.wrap.u32") PTX2(u32, "szext.clamp.u32")
PTX3(u32, "prmt.b32") PTX3(u32, "prmt.b32.f4e") PTX3(u32, "prmt.b32.b4e") PTX3(u32, "prmt.b32.rc8")
PTX3(u32, "prmt.b32.ecl") PTX3(u32, "prmt.b32.ecr") PTX3(u32, "prmt.b32.rc16")
PTX3(u32, "dp4a.u32.u32") PTX3(u32, "dp4a.s32.s32") PTX3(u32, "dp4a.u32.s32") PTX3(u32, "dp2a.lo.s32.s32") PTX3(u32, "dp2a.hi.u32.s32")
PTX1(u32, u32, "popc.b32") PTX1(u32, u64, "popc.b64") PTX1(u32, u32, "clz.b32") PTX1(u32, u64, "clz.b64")
PTX1(u32, u32, "brev.b32") PTX1(u64, u64, "brev.b64") PTX1(u32, u32, "abs.s32") PTX1(u64, u64, "abs.s64")
PTX1(u32, u32, "bfind.u32") PTX1(u32, u32, "bfind.s32") PTX1(u32, u32, "bfind.shiftamt.s32") PTX1(u32, u64, "bfind.s64")
PTX1(u32, u32, "cvt.sat.u8.s32") PTX1(u32, u32, "cvt.sat.s8.s32") PTX1(u16, u32, "cvt.sat.s16.s32") PTX1(u16, u32, "cvt.sat.u16.s32")
PTX1(u32, u32, "cvt.sat.u32.s32") PTX1(u32, u64, "cvt.sat.s32.s64") PTX1(u32, u32, "cvt.s32.s8") PTX1(u32, u32, "cvt.s32.s16")
PTX3(u32, "cvt.pack.sat.u8.s32.b32") PTX3(u32, "cvt.pack.sat.s8.s32.b32") PTX2(u32, "cvt.pack.sat.s16.s32") PTX2(u32, "cvt.pack.sat.u16.s32")
PTX_AS(u32, u32, u32, "lop3.b32 %0, %1, %2, %3, 0x6b")
PTX_AS(u32, u32, u32, "{.reg .u32 t; add.cc.u32 t, %1, %2; addc.cc.u32 t, t, %3; addc.u32 %0, t, 0;} mov.u32 %0, %0")
PTX_AS(u32, u32, u32, "{.reg .u32 t; sub.cc.u32 t, %1, %2; subc.cc.u32 t, t, %3; subc.u32 %0, t, 0;} mov.u32 %0, %0")
PTX_AS(u32, u32, u32, "{.reg .u32 t; mad.lo.cc.u32 t, %1, %2, %3; madc.hi.cc.u32 t, %1, %2, t; addc.u32 %0, t, 0;} mov.u32 %0, %0")

EXPR(u64, a << (b & 63)) EXPR(u64, a >> (b & 63)) EXPR(s64, a >> (b & 63)) EXPR(u64, a + 8 * s64(int(b))) EXPR(u64, a + 4 * u64(u32(b)))
EXPR(u64, a - 12 * s64(int(b))) EXPR(u64, u64(u32(a)) * u32(b) + c) EXPR(u64, u64((__int128(a) * s64(b) + c) >> 40))
EXPR(u64, (p + 8 * s64(int(q))) ^ a) EXPR(u64, (u64(u32(p)) * u32(q)) ^ a) EXPR(u64, __umul64hi(p, q) ^ a)
EXPR(u32, __ffs(a)) EXPR(u32, __popc(~a)) EXPR(u32, __clz(~a)) EXPR(u32, __hadd(int(a), int(b))) EXPR(u32, __urhadd(a, b)) EXPR(u32, __fns(a, b & 31, 2))
EXPR(u32, (__popc(p) + __clz(q) + __brev(p)) ^ a) EXPR(u32, __byte_perm(p, q, 0x6412) ^ a) EXPR(int, (short(p) + (signed char)q) ^ a)
EXPR(u32, (p & ((1u << (q & 31)) - 1)) ^ a) EXPR(int, abs(a - b))
EXPR(u32, __vabsdiffu4(a, b)) EXPR(u32, __vabsdiffs4(a, b)) EXPR(u32, __vsadu4(a, b)) EXPR(u32, __vsads4(a, b)) EXPR(u32, __vaddus4(a, b))
EXPR(u32, __vaddss2(a, b)) EXPR(u32, __vmaxs4(a, b)) EXPR(u32, __vcmpgtu4(a, b)) EXPR(u32, __vavgu2(a, b)) EXPR(u32, __vsub2(a, b)) EXPR(u32, __vabsdiffs2(a, b))
EXPR(int, __vimax3_s32_relu(a, b, c)) EXPR(u32, __vimin3_u16x2(a, b, c)) EXPR(int, __viaddmax_s32_relu(a, b, c))
EXPR(u32, __viaddmin_s16x2(a, b, c)) EXPR(u32, __viaddmax_s16x2_relu(a, b, c))
BODY("vibmax_s32", int, bool first; int most = __vibmax_s32(a, b, &first); return first ? most : most ^ c)
BODY("vibmin_u16x2", u32, bool high, low; u32 least = __vibmin_u16x2(a, b, &high, &low); return least + (high ? c : 0) + (low ? 7 : 0))
BODY("predicates from bits", u32, u32 r = c; for (int k = 0; k < 15; k++) if (a >> k & 1) r = r * 3 + b; return r)
