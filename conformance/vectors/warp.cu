// Operations between threads: shuffles, votes, matches, reductions, barriers, atomics and divergence.
#include "vectors.h"

constexpr u32 ALL = ~0u;
#define SHUFFLE(mode) \
    PTX_AS(u32, u32, u32, "{.reg .pred in; shfl.sync." mode ".b32 %0|in, %1, %2, %3, -1; @!in not.b32 %0, %0;} mov.u32 %0, %0")
SHUFFLE("up") SHUFFLE("down") SHUFFLE("bfly") SHUFFLE("idx")
EXPR(u64, __shfl_xor_sync(ALL, a, 5, 8)) EXPR(u32, __shfl_up_sync(ALL, a, 3, 16)) EXPR(u32, __shfl_sync(ALL, a, 0) + p)
EXPR(u32, __ballot_sync(ALL, a > b)) EXPR(u32, __all_sync(ALL, a != 31)) EXPR(u32, __any_sync(ALL, a == 31)) EXPR(u32, __uni_sync(ALL, a == 31))
EXPR(u32, __match_any_sync(ALL, a & 7)) EXPR(u64, __match_any_sync(ALL, a))
BODY("match all", u32, int same; u32 lanes = __match_all_sync(ALL, a == 31, &same); return lanes + 5 * same)
EXPR(u32, __reduce_add_sync(ALL, a)) EXPR(int, __reduce_min_sync(ALL, a)) EXPR(int, __reduce_max_sync(ALL, a)) EXPR(u32, __reduce_min_sync(ALL, a + 9))
EXPR(u32, __reduce_max_sync(ALL, a + 9)) EXPR(u32, __reduce_and_sync(ALL, a | ~0xf0fu | b | c)) EXPR(u32, __reduce_or_sync(ALL, a & b & c)) EXPR(u32, __reduce_xor_sync(ALL, a))
EXPR(u32, __syncthreads_count(a > b)) EXPR(u32, __syncthreads_and(a != 31)) EXPR(u32, __syncthreads_or(a == 31))
BODY("groups by key", u32, u32 group = __match_any_sync(ALL, a % 3); return __reduce_add_sync(group, b) + __shfl_sync(group, c, __ffs(group) - 1))
BODY("ballot by halves", u32, return __ballot_sync(0xffffu << (threadIdx.x & 16), a > b))
BODY("shuffle across a branch", u32, if (a & 1) return __shfl_xor_sync(ALL, b / (c | 1), 1); else return __shfl_xor_sync(ALL, c, 1) * 3)
BODY("ballot of one side", u32, u32 side = __ballot_sync(ALL, a & 1); if (a & 1) return __ballot_sync(side, b > c); return side)
BODY("uneven loop", u32, u32 r = c; for (u32 k = 0; k < a % 9; k++) { if (r % 5 == 0) break; if (r & 2) continue; r = r * 7 + b; } return r + __shfl_down_sync(ALL, r, 1))
BODY("lock", u32, __shared__ int lock, sum; if (!threadIdx.x) lock = sum = 0; __syncthreads();
     while (atomicCAS(&lock, 0, 1)) {} __threadfence_block(); sum += a; __threadfence_block(); atomicExch(&lock, 0); __syncthreads(); return sum)
#define SPECIAL(name) BODY(name, u32, u32 r; asm volatile("mov.u32 %0, %%" name ";" : "=r"(r)); return r)
SPECIAL("laneid") SPECIAL("lanemask_eq") SPECIAL("lanemask_lt") SPECIAL("lanemask_le") SPECIAL("lanemask_gt") SPECIAL("lanemask_ge")
SPECIAL("nsmid") SPECIAL("nwarpid") SPECIAL("dynamic_smem_size") SPECIAL("ntid.x") SPECIAL("nctaid.y") SPECIAL("clusterid.x") SPECIAL("cluster_ctarank")

template <class T> __device__ u64 mix(T old, T now) { return bits_as<u64>(old) * 31 + bits_as<u64>(now); }
// The same update in global memory, with and without its result, in shared memory, and through a generic pointer.
#define ATOMIC(T, call)                                                                                      \
    BODY("global " #T " " #call, T, T *at = (T *)out; *at = a; T old = call; return mix(old, *(volatile T *)at)) \
    BODY("reduce " #T " " #call, T, T *at = (T *)out; *at = a; call; return T(*(volatile T *)at))            \
    BODY("shared " #T " " #call, T, __shared__ T s[64]; T *at = s + threadIdx.x; *at = a; T old = call; return mix(old, *(volatile T *)at)) \
    BODY("generic " #T " " #call, T, __shared__ T s[64]; T *at = in[3 * i + 2] & 1 ? s + threadIdx.x : (T *)out; *at = a; T old = call; return mix(old, *(volatile T *)at))
#define ATOMICS(T) ATOMIC(T, atomicMin(at, b)) ATOMIC(T, atomicMax(at, b))
#define BITWISE(T) ATOMIC(T, atomicAdd(at, b)) ATOMIC(T, atomicAnd(at, b)) ATOMIC(T, atomicOr(at, b)) ATOMIC(T, atomicXor(at, b)) \
    ATOMIC(T, atomicExch(at, b)) ATOMIC(T, atomicCAS(at, b & 1 ? a : b, c))
ATOMICS(int) ATOMICS(u32) ATOMICS(s64) ATOMICS(u64) BITWISE(u32) BITWISE(u64)
ATOMIC(u32, atomicInc(at, b)) ATOMIC(u32, atomicDec(at, b)) ATOMIC(u32, atomicAdd(at, 1)) ATOMIC(u32, atomicAdd_block(at, b))
ATOMIC(u32, atomicAdd_system(at, b)) ATOMIC(float, atomicAdd(at, b)) ATOMIC(double, atomicAdd(at, b))

__constant__ u64 constants[4] = {0x8091a2b3c4d5e6f7, 0x0123456789abcdef, ~0ull, 5};
#define LOADS(T)                                                                                     \
    BODY("constant " #T, u32, return s64(((const T *)constants)[a % (32 / sizeof(T))]))              \
    BODY("uniform constant " #T, u32, return s64(((const T *)constants)[p % (32 / sizeof(T))]))      \
    BODY("global " #T, u32, return s64(((const T *)in)[a % 64]))                                     \
    BODY("shared " #T, u64, __shared__ u64 s[64]; s[threadIdx.x] = a; __syncthreads(); return s64(((T *)s)[b % 64])) \
    BODY("local " #T, u64, T own[8]; for (int k = 0; k < 8; k++) own[k] = T(a >> k); own[b % 8] = T(c); return s64(own[c % 8]))
typedef signed char s8;
typedef unsigned char u8;
LOADS(s8) LOADS(u8) LOADS(short) LOADS(u16) LOADS(int) LOADS(u64)
__device__ __noinline__ u32 spaces(const void *at) { return __isGlobal(at) + 2 * __isShared(at) + 4 * __isLocal(at) + 8 * __isConstant(at); }
__device__ __noinline__ u32 fetch(const u32 *at) { return *at + spaces(at); }
BODY("generic loads", u32, __shared__ u32 s[64]; s[threadIdx.x] = b; u32 own = c;
     return fetch(a % 4 == 0 ? s + threadIdx.x : a % 4 == 1 ? &own : a % 4 == 2 ? (const u32 *)in : (const u32 *)constants))
