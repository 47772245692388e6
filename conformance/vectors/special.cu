// The special-function unit, alone and inside the math library.
#include "vectors.h"

#define APPROXIMATE(op) PTX1(float, float, op ".approx.f32") PTX1(float, float, op ".approx.ftz.f32")
APPROXIMATE("rcp") APPROXIMATE("sqrt") APPROXIMATE("rsqrt") APPROXIMATE("sin") APPROXIMATE("cos") APPROXIMATE("lg2") APPROXIMATE("ex2")
PTX1(float, float, "tanh.approx.f32") PTX2(float, "div.approx.f32") PTX2(float, "div.full.f32")
PTX1(double, double, "rcp.approx.ftz.f64") PTX1(double, double, "rsqrt.approx.ftz.f64") PTX1(double, double, "rsqrt.approx.f64")
EXPR(float, __expf(a)) EXPR(float, __logf(a)) EXPR(float, __powf(a, b)) EXPR(float, __tanf(a)) EXPR(float, __frsqrt_rn(a))

#define LIBRARY(T)                                                                                          \
    EXPR(T, sin(a)) EXPR(T, cos(a)) EXPR(T, tan(a)) EXPR(T, asin(a)) EXPR(T, atan2(a, b)) EXPR(T, exp(a))   \
    EXPR(T, expm1(a)) EXPR(T, log(a)) EXPR(T, log1p(a)) EXPR(T, log2(a)) EXPR(T, pow(a, b)) EXPR(T, cbrt(a)) \
    EXPR(T, tanh(a)) EXPR(T, sinh(a)) EXPR(T, erf(a)) EXPR(T, erfc(a)) EXPR(T, erfinv(a)) EXPR(T, lgamma(a)) \
    EXPR(T, hypot(a, b)) EXPR(T, fmod(a, b)) EXPR(T, remainder(a, b)) EXPR(T, round(a)) EXPR(T, sinpi(a))   \
    EXPR(T, ldexp(a, ilogb(b))) EXPR(T, nextafter(a, b)) EXPR(T, normcdf(a)) EXPR(T, llround(a))
LIBRARY(float) LIBRARY(double)
