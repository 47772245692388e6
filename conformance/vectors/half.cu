// Half precision and bfloat16 arithmetic, comparisons and conversions.
#include <cuda_fp16.h>
#include "vectors.h"

#define PAIR2(T, op) PTX_AS(u32, u32, T, op " %0, %1, %2")
#define PAIR3(T, op) PTX_AS(u32, u32, T, op " %0, %1, %2, %3")
#define BOTH(T, x)                                                                                          \
    PAIR2(T, "add." x "x2") PAIR2(T, "sub." x "x2") PAIR2(T, "mul." x "x2") PAIR3(T, "fma.rn." x "x2")      \
    PAIR3(T, "fma.rn.relu." x "x2") PAIR2(T, "min." x "x2") PAIR2(T, "max.NaN." x "x2")                     \
    PAIR2(T, "max.xorsign.abs." x "x2") PTX_AS(u32, u32, T, "neg." x "x2 %0, %1") PTX_AS(u32, u32, T, "abs." x "x2 %0, %1") \
    PAIR2(T, "set.lt." x "x2." x "x2") PAIR2(T, "set.neu.u32." x "x2")                                      \
    PTX_AS(u16, u16, T, "add." x " %0, %1, %2") PTX_AS(u16, u16, T, "fma.rn." x " %0, %1, %2, %3")          \
    PTX_AS(u32, u32, T, "{.reg .pred l, h; setp.ge." x "x2 l|h, %1, %2; selp.u32 %0, 1, 0, l; @h add.u32 %0, %0, 2;} mov.u32 %0, %0") \
    PTX_AS(float, u16, T, "cvt.f32." x " %0, %1") PTX_AS(double, u16, T, "cvt.f64." x " %0, %1")            \
    PTX_AS(u32, u16, T, "cvt.rzi.s32." x " %0, %1") PTX_AS(u16, u16, T, "cvt.rni.u16." x " %0, %1")         \
    PTX_AS(u16, u16, T, "cvt.rmi." x "." x " %0, %1") PTX1(u16, u32, "cvt.rn." x ".u32") PTX1(u16, double, "cvt.rn." x ".f64") \
    PTX_AS(u32, float, float, "cvt.rn." x "x2.f32 %0, %1, %2") PTX_AS(u32, float, float, "cvt.rz.relu." x "x2.f32 %0, %1, %2") \
    PTX_AS(u32, float, float, "cvt.rn.satfinite." x "x2.f32 %0, %1, %2")
BOTH(h2, "f16") BOTH(b2, "bf16")
PAIR2(h2, "add.ftz.f16x2") PAIR2(h2, "mul.sat.f16x2") PAIR3(h2, "fma.rn.ftz.sat.f16x2")
#define H(x) bits_as<__half2>(x)
EXPR(h2, __hfma2(__low2half2(H(a)), __high2half2(H(b)), __hneg2(__habs2(H(c))))) EXPR(h2, __high2float(H(a)))
EXPR(h2, __hmul2(H(a), __floats2half2_rn(0.3f, -7.f))) EXPR(h2, __h2div(H(a), H(b))) EXPR(h2, h2exp(H(a))) EXPR(h2, h2sqrt(H(a)))
EXPR(h2, __hadd2(H(a), H(p))) EXPR(h2, __hlt(__low2half(H(a)), __high2half(H(b))))
