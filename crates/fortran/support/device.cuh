// Fortran's intrinsics and array types for translated device code.
#include <cstdio>
#include <type_traits>

#define WS_INLINE static __device__ __forceinline__

extern "C" void wsf_register(long long key, const void *address);
extern "C" void wsf_register_binder(void (*binder)());

namespace ws {

template <class T, long long N> struct Array { T at[N > 0 ? N : 1]; };
struct Axis { long long lower, extent, stride; };
template <class T, int Rank> struct View { T *data; Axis axis[Rank]; };
// An allocatable or pointer component, as gfortran has laid it out since version 8.
template <class T, int Rank> struct Descriptor {
    T *data;
    long long offset, element_bytes, type, span;
    struct { long long stride, lower, upper; } axis[Rank];
    __device__ __forceinline__ View<T, Rank> view() const {
        View<T, Rank> view{data};
        for (int at = 0; at < Rank; at++) view.axis[at] = {axis[at].lower, axis[at].upper - axis[at].lower + 1, axis[at].stride};
        return view;
    }
};
struct Loop { long long start, step, trips; };
template <unsigned Key> struct Unit {};
template <class T> struct Optional { T value; bool is_present; };
template <class Argument> WS_INLINE auto if_present(bool is_present, Argument argument) {
    return is_present ? argument() : decltype(argument()){};
}
// A bit pattern such as z'ffffffff', which is -1 in 32 bits and positive in 64.
struct Bits {
    unsigned bits;
    template <class T, class = std::enable_if_t<std::is_same_v<T, long long>>> __device__ explicit operator T() const { return bits; }
    __device__ operator int() const { return bits; }
};

template <class T> struct Limits {
    static constexpr T huge = ~0ull >> (65 - 8 * sizeof(T)), lowest = -huge - 1;
};
template <> struct Limits<float> {
    static constexpr float huge = __FLT_MAX__, lowest = -huge, tiny = __FLT_MIN__, epsilon = __FLT_EPSILON__;
};
template <> struct Limits<double> {
    static constexpr double huge = __DBL_MAX__, lowest = -huge, tiny = __DBL_MIN__, epsilon = __DBL_EPSILON__;
};

// The address of an expression's value, which lasts until the end of the statement.
template <class T> WS_INLINE T *temporary(const T &value) { return const_cast<T *>(&value); }
template <class T> WS_INLINE T at_least_zero(T number) { return number < 0 ? 0 : number; }
template <class T> WS_INLINE unsigned aligned(unsigned offset) { return (offset + alignof(T) - 1) & -alignof(T); }

template <class T> WS_INLINE T *allocate(long long count, bool may_fail) {
    T *data = (T *)::malloc((count > 0 ? count : 1) * sizeof(T));
    if (!data && !may_fail) {
        ::printf("the device's heap has no room for a local array: raise cudaLimitMallocHeapSize\n");
        __trap();
    }
    return data;
}
template <class T> WS_INLINE void release(T *&data) {
    if (data) ::free((void *)data);
    data = nullptr;
}
template <class T, int Rank> WS_INLINE void release(View<T, Rank> &view) { release(view.data); }
// Deallocates a local allocatable when its procedure returns.
template <class Descriptor> struct Owner {
    Descriptor &owned;
    __device__ __forceinline__ ~Owner() { release(owned); }
};
// An array whose size is known only at run time.
template <class T> struct Automatic {
    T *at;
    __device__ __forceinline__ explicit Automatic(long long count) : at(allocate<T>(count, false)) {}
    __device__ __forceinline__ Automatic(Automatic &&other) : at(other.at) { other.at = nullptr; }
    __device__ __forceinline__ ~Automatic() { release(at); }
};
// An assignment of a `forall` that waits until all values are known.
template <class T> struct Store { T *to; T value; };
// Gives a variable its value back after a construct that uses its name for an index.
template <class T> struct Kept {
    T &variable;
    T value;
    __device__ __forceinline__ explicit Kept(T &variable) : variable(variable), value(variable) {}
    __device__ __forceinline__ ~Kept() { variable = value; }
};
struct Span { long long extent, step_bytes; };
// A section as a dummy without gaps needs it. With gaps, it is copied: to `Room` local elements, or else to the heap.
template <class T, int Rank, long long Room> struct Packed {
    T *at, *first;
    Span axis[Rank];
    long long count = 1;
    bool copies_out;
    T room[Room > 0 ? Room : 1];

    __device__ __forceinline__ Packed(T *first, const Span (&axes)[Rank], bool copies_in, bool copies_out)
        : at(first), first(first), copies_out(copies_out) {
        bool has_gaps = false;
        for (int dimension = 0; dimension < Rank; dimension++) {
            axis[dimension] = axes[dimension];
            has_gaps |= axes[dimension].extent > 1 && axes[dimension].step_bytes != count * (long long)sizeof(T);
            count *= at_least_zero(axes[dimension].extent);
        }
        if (!has_gaps) return;
        at = Room > 0 ? room : allocate<T>(count, false);
        for (long long index = 0; copies_in && index < count; index++) at[index] = element(index);
    }
    __device__ __forceinline__ T &element(long long index) const {
        char *address = (char *)first;
        for (int dimension = 0; dimension < Rank - 1; dimension++) {
            address += index % axis[dimension].extent * axis[dimension].step_bytes;
            index /= axis[dimension].extent;
        }
        return *(T *)(address + index * axis[Rank - 1].step_bytes);
    }
    __device__ __forceinline__ ~Packed() {
        if (at == first) return;
        for (long long index = 0; copies_out && index < count; index++) element(index) = at[index];
        if (Room == 0) release(at);
    }
};

template <class To, class From> WS_INLINE To transfer(From from) {
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class T> struct Complex {
    using Part = T;
    T _re, _im;
    __device__ Complex operator+() const { return *this; }
    __device__ Complex operator-() const { return {-_re, -_im}; }
    __device__ Complex operator+(Complex b) const { return {_re + b._re, _im + b._im}; }
    __device__ Complex operator-(Complex b) const { return {_re - b._re, _im - b._im}; }
    __device__ Complex operator*(Complex b) const { return {_re * b._re - _im * b._im, _re * b._im + _im * b._re}; }
    // Smith's method, which does not overflow where the quotient doesn't.
    __device__ Complex operator/(Complex b) const {
        if (::fabs(b._re) >= ::fabs(b._im)) {
            const T ratio = b._im / b._re, scale = b._re + b._im * ratio;
            return {(_re + _im * ratio) / scale, (_im - _re * ratio) / scale};
        }
        const T ratio = b._re / b._im, scale = b._re * ratio + b._im;
        return {(_re * ratio + _im) / scale, (_im * ratio - _re) / scale};
    }
    __device__ bool operator==(Complex b) const { return _re == b._re && _im == b._im; }
    __device__ bool operator!=(Complex b) const { return !(*this == b); }
};
template <class C, class T> WS_INLINE C to_complex(T re) { return {(typename C::Part)re, 0}; }
template <class C, class T> WS_INLINE C to_complex(Complex<T> z) { return {(typename C::Part)z._re, (typename C::Part)z._im}; }
template <class T> WS_INLINE T from_int(int number) {
    if constexpr (std::is_class_v<T>) return to_complex<T>(number); else return number;
}
template <class T> WS_INLINE T conjugate(T real) { return real; }
template <class T> WS_INLINE Complex<T> conjugate(Complex<T> z) { return {z._re, -z._im}; }
template <class T> WS_INLINE T complex_abs(Complex<T> z) { return ::hypot(z._re, z._im); }
template <class T> WS_INLINE Complex<T> complex_exp(Complex<T> z) {
    return {::exp(z._re) * ::cos(z._im), ::exp(z._re) * ::sin(z._im)};
}
template <class T> WS_INLINE Complex<T> complex_log(Complex<T> z) { return {::log(complex_abs(z)), ::atan2(z._im, z._re)}; }
template <class T> WS_INLINE Complex<T> complex_sin(Complex<T> z) {
    return {::sin(z._re) * ::cosh(z._im), ::cos(z._re) * ::sinh(z._im)};
}
template <class T> WS_INLINE Complex<T> complex_cos(Complex<T> z) {
    return {::cos(z._re) * ::cosh(z._im), -::sin(z._re) * ::sinh(z._im)};
}
template <class T> WS_INLINE Complex<T> complex_sqrt(Complex<T> z) {
    const T large = ::sqrt((complex_abs(z) + ::fabs(z._re)) / 2), small = large == 0 ? 0 : ::fabs(z._im) / (2 * large);
    return z._re >= 0 ? Complex<T>{large, ::copysign(small, z._im)} : Complex<T>{small, ::copysign(large, z._im)};
}

template <int N, class T> WS_INLINE T fixed_power(T base) {
    if constexpr (N == 0) return from_int<T>(1);
    else if constexpr (N == 1) return base;
    else if constexpr (N % 2) return base * fixed_power<N - 1>(base);
    else return fixed_power<N / 2, T>(base * base);
}
template <class T, class N> WS_INLINE T whole_power(T base, N exponent) {
    if constexpr (std::is_integral_v<T>)
        if (exponent < 0 && base != 1 && base != -1) return 0;
    T result = from_int<T>(1);
    for (N left = exponent; left; left /= 2) {
        if (left % 2) result = result * base;
        if (left / 2) base = base * base;
    }
    return exponent < 0 ? from_int<T>(1) / result : result;
}
template <class T> WS_INLINE T real_power(T base, T exponent) { return ::pow(base, exponent); }
template <class T> WS_INLINE Complex<T> real_power(Complex<T> base, Complex<T> exponent) {
    return base == Complex<T>{} ? base : complex_exp(exponent * complex_log(base));
}

#define WS_BY_CLASS(whole, real) { if constexpr (std::is_integral_v<T>) return whole; else return real; }
template <class T> WS_INLINE T magnitude(T a) WS_BY_CLASS(a < 0 ? -a : a, ::fabs(a))
template <class T> WS_INLINE T larger(T a, T b) WS_BY_CLASS(a > b ? a : b, ::fmax(a, b))
template <class T> WS_INLINE T smaller(T a, T b) WS_BY_CLASS(a < b ? a : b, ::fmin(a, b))
template <class T> WS_INLINE T sign(T a, T b) WS_BY_CLASS(b < 0 ? -magnitude(a) : magnitude(a), ::copysign(a, b))
template <class T> WS_INLINE T truncated_rest(T a, T b) WS_BY_CLASS(a % b, ::fmod(a, b))
template <class T> WS_INLINE T dim(T a, T b) { return a > b ? a - b : 0; }
template <class T> WS_INLINE T modulo(T a, T b) {
    const T rest = truncated_rest(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
template <class T> WS_INLINE T fraction(T a) { int power; return ::frexp(a, &power); }
template <class T> WS_INLINE int exponent(T a) { int power; ::frexp(a, &power); return power; }

template <class T> using Unsigned = std::make_unsigned_t<T>;
template <class T> constexpr int width = 8 * sizeof(T);
template <class T> WS_INLINE T shiftl(T a, int by) { return by < width<T> ? Unsigned<T>(a) << by : 0; }
template <class T> WS_INLINE T shiftr(T a, int by) { return by < width<T> ? Unsigned<T>(a) >> by : 0; }
template <class T> WS_INLINE T shifta(T a, int by) { return a >> (by < width<T> ? by : width<T> - 1); }
template <class T> WS_INLINE T ishft(T a, int by) { return by < 0 ? shiftr(a, -by) : shiftl(a, by); }
template <class T> WS_INLINE T ibset(T a, int bit) { return a | shiftl<T>(1, bit); }
template <class T> WS_INLINE T ibclr(T a, int bit) { return a & ~shiftl<T>(1, bit); }
template <class T> WS_INLINE T ibits(T a, int first, int count) { return shiftr(a, first) & ~shiftl<T>(-1, count); }
template <class T> WS_INLINE T ishftc(T a, int by, int size = width<T>) {
    const T mask = ~shiftl<T>(-1, size), field = a & mask;
    const int left = by < 0 ? by + size : by;
    return (a & ~mask) | ((shiftl(field, left) | shiftr(field, size - left)) & mask);
}
template <class T> WS_INLINE int popcnt(T a) { return sizeof a == 8 ? __popcll(a) : __popc(Unsigned<T>(a)); }
template <class T> WS_INLINE int poppar(T a) { return popcnt(a) & 1; }
template <class T> WS_INLINE int leadz(T a) { return sizeof a == 8 ? __clzll(a) : __clz(Unsigned<T>(a)) - (32 - width<T>); }
template <class T> WS_INLINE int first_set(T a) { return sizeof a == 8 ? __ffsll(a) : __ffs(a); }
template <class T> WS_INLINE int trailz(T a) { return a ? first_set(a) - 1 : width<T>; }
template <class T> WS_INLINE T reversed(T a) { return sizeof a == 8 ? __brevll(a) : __brev(a); }

// CUDA has its 64-bit atomics, and compare-and-swap, on unsigned words.
template <class T> using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
#define WS_ON_WORDS(name, function) \
    template <class T> WS_INLINE T name(T *at, T b) { return transfer<T>(function((Word<T> *)at, transfer<Word<T>>(b))); }
WS_ON_WORDS(atomic_exch, atomicExch)
WS_ON_WORDS(atomic_and, atomicAnd)
WS_ON_WORDS(atomic_or, atomicOr)
WS_ON_WORDS(atomic_xor, atomicXor)
WS_ON_WORDS(atomic_inc, atomicInc)
WS_ON_WORDS(atomic_dec, atomicDec)
template <class T> WS_INLINE T atomic_cas(T *at, T expected, T b) {
    return transfer<T>(atomicCAS((Word<T> *)at, transfer<Word<T>>(expected), transfer<Word<T>>(b)));
}
template <class T> WS_INLINE T atomic_add(T *at, T b) WS_BY_CLASS(atomicAdd((Word<T> *)at, Word<T>(b)), atomicAdd(at, b))
template <class T> WS_INLINE T atomic_sub(T *at, T b) { return atomic_add<T>(at, -b); }
// Reals order as signed integers when they are positive, and against unsigned ones when they are negative.
template <bool Larger, class T> WS_INLINE T atomic_extreme(T *at, T b) {
    using Signed = std::make_signed_t<Word<T>>;
    const Signed bits = transfer<Signed>(b);
    if (std::is_integral_v<T> || bits >= 0)
        return transfer<T>(Larger ? atomicMax((Signed *)at, bits) : atomicMin((Signed *)at, bits));
    return transfer<T>(Larger ? atomicMin((Word<T> *)at, Word<T>(bits)) : atomicMax((Word<T> *)at, Word<T>(bits)));
}
template <class T> WS_INLINE T atomic_max(T *at, T b) { return atomic_extreme<true>(at, b); }
template <class T> WS_INLINE T atomic_min(T *at, T b) { return atomic_extreme<false>(at, b); }

WS_INLINE int ballot(unsigned mask, int vote) { return __ballot_sync(mask, vote) & mask; }
WS_INLINE int block_size() { return blockDim.x * blockDim.y * blockDim.z; }
WS_INLINE int block_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
WS_INLINE int block_number() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
WS_INLINE int grid_size() { return gridDim.x * gridDim.y * gridDim.z * block_size(); }
WS_INLINE int grid_rank() { return block_number() * block_size() + block_rank(); }

#define WS_COMBINER(Name, start, combined)                      \
    struct Name {                                               \
        template <class T> WS_INLINE T identity() { return start; } \
        template <class T> WS_INLINE T combine(T a, T b) { return combined; } \
    };
WS_COMBINER(Sum, from_int<T>(0), a + b)
WS_COMBINER(Product, from_int<T>(1), a * b)
WS_COMBINER(Max, Limits<T>::lowest, larger(a, b))
WS_COMBINER(Min, Limits<T>::huge, smaller(a, b))
WS_COMBINER(BitAnd, -1, a & b)
WS_COMBINER(BitOr, 0, a | b)
WS_COMBINER(BitXor, 0, a ^ b)
WS_COMBINER(And, 1, a && b)

// Leaves each block's total in `totals`. The host combines those in order, so the result never varies.
template <class Combiner, class T> WS_INLINE void reduce(T own, T *totals) {
    extern __shared__ __align__(16) char reduction[];
    T *partial = (T *)reduction;
    const int rank = block_rank(), size = block_size();
    __syncthreads();
    partial[rank] = own;
    for (int half = size > 1 ? 1 << (31 - __clz(size - 1)) : 0; half; half /= 2) {
        __syncthreads();
        if (rank < half && rank + half < size) partial[rank] = own = Combiner::combine(own, partial[rank + half]);
    }
    if (rank == 0) totals[block_number()] = own;
}

}  // namespace ws
