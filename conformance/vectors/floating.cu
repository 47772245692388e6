// Single and double precision arithmetic, comparisons and conversions, in every rounding mode.
#include "vectors.h"

#define ROUNDINGS(M) M("rn") M("rz") M("rm") M("rp")
#define ROUNDED(r)                                                                                               \
    PTX2(float, "add." r ".f32") PTX2(float, "mul." r ".f32") PTX3(float, "fma." r ".f32") PTX2(float, "div." r ".f32") \
    PTX2(float, "add." r ".ftz.f32") PTX2(float, "mul." r ".ftz.f32") PTX3(float, "fma." r ".ftz.f32")           \
    PTX2(float, "div." r ".ftz.f32") PTX1(float, float, "sqrt." r ".f32") PTX1(float, float, "rcp." r ".f32")    \
    PTX2(double, "add." r ".f64") PTX2(double, "mul." r ".f64") PTX3(double, "fma." r ".f64")                    \
    PTX2(double, "div." r ".f64") PTX1(double, double, "sqrt." r ".f64") PTX1(double, double, "rcp." r ".f64")   \
    PTX1(float, double, "cvt." r ".f32.f64") PTX1(float, double, "cvt." r ".ftz.f32.f64")                        \
    PTX1(u16, float, "cvt." r ".f16.f32") PTX1(u16, double, "cvt." r ".f16.f64") PTX1(u16, float, "cvt." r ".bf16.f32") \
    PTX1(float, u32, "cvt." r ".f32.s32") PTX1(float, u32, "cvt." r ".f32.u32") PTX1(float, u64, "cvt." r ".f32.s64") \
    PTX1(float, u64, "cvt." r ".f32.u64") PTX1(double, u64, "cvt." r ".f64.s64") PTX1(double, u64, "cvt." r ".f64.u64") \
    PTX1(u16, u32, "cvt." r ".f16.s32") PTX1(float, float, "cvt." r "i.f32.f32") PTX1(double, double, "cvt." r "i.f64.f64") \
    PTX1(float, float, "cvt." r "i.ftz.f32.f32") PTX1(u32, float, "cvt." r "i.s32.f32") PTX1(u32, float, "cvt." r "i.ftz.u32.f32") \
    PTX1(u64, float, "cvt." r "i.s64.f32") PTX1(u64, float, "cvt." r "i.u64.f32") PTX1(u32, double, "cvt." r "i.s32.f64") \
    PTX1(u32, double, "cvt." r "i.u32.f64") PTX1(u64, double, "cvt." r "i.s64.f64") PTX1(u64, double, "cvt." r "i.u64.f64")
ROUNDINGS(ROUNDED)

PTX2(float, "add.sat.f32") PTX2(float, "mul.sat.f32") PTX3(float, "fma.rn.sat.f32") PTX1(float, float, "cvt.sat.f32.f32")
PTX2(float, "min.f32") PTX2(float, "max.f32") PTX2(float, "min.ftz.f32") PTX2(float, "max.NaN.f32") PTX2(float, "min.xorsign.abs.f32")
PTX2(double, "min.f64") PTX2(double, "max.f64") PTX2(float, "copysign.f32") PTX1(float, float, "neg.f32") PTX1(float, float, "abs.ftz.f32")
PTX1(double, double, "neg.f64") PTX1(double, double, "abs.f64") PTX1(double, float, "cvt.f64.f32") PTX1(double, float, "cvt.ftz.f64.f32")
PTX1(double, u32, "cvt.rn.f64.s32") PTX1(double, u32, "cvt.rn.f64.u32") PTX1(float, u16, "cvt.rn.f32.s16") PTX1(float, u32, "cvt.rn.f32.u8")
PTX1(double, u16, "cvt.rn.f64.u16") PTX1(u16, float, "cvt.rzi.s16.f32") PTX1(u16, float, "cvt.rni.u16.f32") PTX1(u32, float, "cvt.rzi.u8.f32")
PTX1(u32, float, "cvt.rzi.s8.f32") PTX1(u16, double, "cvt.rzi.s16.f64") PTX1(u32, float, "cvt.rna.tf32.f32")
EXPR(u32, float((signed char)(a >> 8))) EXPR(u32, float((unsigned char)(a >> 16))) EXPR(u32, float(short(a >> 16)))

#define COMPARE(how)                                                                       \
    PTX_AS(u32, float, float, "set." how ".u32.f32 %0, %1, %2") PTX_AS(float, float, float, "set." how ".ftz.f32.f32 %0, %1, %2") \
    PTX_AS(u32, double, double, "set." how ".u32.f64 %0, %1, %2")
COMPARE("eq") COMPARE("ne") COMPARE("lt") COMPARE("le") COMPARE("gt") COMPARE("ge") COMPARE("equ")
COMPARE("neu") COMPARE("ltu") COMPARE("leu") COMPARE("gtu") COMPARE("geu") COMPARE("num") COMPARE("nan")

#define SIGNS(T)                                                                                       \
    EXPR(T, -a + fabs(b)) EXPR(T, fma(-fabs(a), b, -c)) EXPR(T, a * -b) EXPR(T, fmin(-a, fabs(b)))     \
    EXPR(T, fabs(a) < b && b > -c ? a : c) EXPR(T, a < b || c != a) EXPR(T, int(-fabs(a)))            \
    EXPR(T, a * p + q) EXPR(T, a * T(0.1) + T(3)) EXPR(T, p - a) EXPR(T, a * b * T(4)) EXPR(T, a * T(0.5) * b)
SIGNS(float) SIGNS(double)
