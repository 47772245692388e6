// The C side of foreign.F90: device addresses for C, and calls of cuBLAS, cuFFT and cuRAND.
// src/host/libraries.rs explains the letters of a signature.
#include <dlfcn.h>

#include <cctype>
#include <complex>
#include <string>
#include <utility>

#include "twins.h"

namespace {

constexpr size_t MOST_WORDS = 24;
constexpr int HOST_POINTERS = 0, DEVICE_POINTERS = 1;

using Arguments = std::vector<const Data *>;

int last_blas_status;

void *library_function(const std::string &name) {
    const bool is_13 = CUDART_VERSION >= 13000;
    const char *file = "libcurand.so.10";
    if (name.rfind("cublas", 0) == 0) file = is_13 ? "libcublas.so.13" : "libcublas.so.12";
    if (name.rfind("cufft", 0) == 0) file = is_13 ? "libcufft.so.12" : "libcufft.so.11";
    void *library = dlopen(file, RTLD_LAZY);
    void *function = library ? dlsym(library, name.c_str()) : nullptr;
    if (!function) stop(name.c_str(), dlerror());
    return function;
}

template <class... T>
int call(const char *name, T... arguments) {
    return reinterpret_cast<int (*)(T...)>(library_function(name))(arguments...);
}

void *default_handle() {
    static void *const handle = [] {
        void *created = nullptr;
        if (call("cublasCreate_v2", &created) != 0) stop("cublasCreate", "cuBLAS can't be initialised");
        std::atexit([] { call("cublasDestroy_v2", default_handle()); });
        return created;
    }();
    return handle;
}

// cuBLAS numbers each of its options in the order of these letters.
intptr_t option(const Data &data, const std::string &letters) {
    if (data.element >= sizeof(int) && !std::isalpha(*data.start)) return data.number();
    return letters.find(std::toupper(*data.start));
}

char *address_of(const Data &data) {
    Twins &twins = Twins::all();
    return twins.lend(twins.find(data.start) ? data.start : data.address());
}

// On x86-64 and AArch64, integers and reals have registers of their own, and a float is in the low half of its.
// So one type serves every function with at most two reals.
template <size_t... At>
int call_with(void *function, const intptr_t *words, const double *reals, std::index_sequence<At...>) {
    using Function = int (*)(decltype(At, intptr_t())..., double, double);
    return reinterpret_cast<Function>(function)(words[At]..., reals[0], reals[1]);
}

double real_register(const Data &data, bool is_float) {
    double value = data.element == sizeof(float) ? *reinterpret_cast<float *>(data.start)
                                                 : *reinterpret_cast<double *>(data.start);
    if (is_float) {
        const float narrow = value;
        std::memcpy(&value, &narrow, sizeof narrow);
    }
    return value;
}

// `signature` is a name and letters, each followed by a space.
int call_library(const char *signature, const Arguments &arguments, void *result) {
    const char *letters = std::strchr(signature, ' ') + 1;
    const std::string name(signature, letters - 1);
    std::vector<intptr_t> words;
    std::vector<double> reals;
    bool has_device_scalar = false;
    auto next = arguments.begin();
    for (const char *letter = letters; *letter != ' '; letter++) {
        const Data *data = std::islower(*letter) ? *next++ : nullptr;
        switch (*letter) {
            case 'H':
                words.push_back(intptr_t(default_handle()));
                break;
            case 'R':
                words.push_back(intptr_t(result));
                break;
            case 'a':
                has_device_scalar |= Twins::all().true_copy(data->start) != data->start;
                words.push_back(intptr_t(Twins::all().true_copy(data->start)));
                break;
            case 'p':
                words.push_back(data ? intptr_t(address_of(*data)) : 0);
                break;
            case 'f':
            case 'g':
                reals.push_back(real_register(*data, *letter == 'f'));
                break;
            case 'i':
                words.push_back(data->number());
                break;
            default:
                words.push_back(option(*data, *letter == 't'   ? "NTC"
                                              : *letter == 'u' ? "LU"
                                              : *letter == 's' ? "LR"
                                                               : "NU"));
        }
    }
    words.resize(MOST_WORDS);
    reals.resize(2);
    const bool has_scalars = std::string(letters, std::strchr(letters, ' ')).find_first_of("aR") != std::string::npos;
    if (has_scalars) call("cublasSetPointerMode_v2", words[0], has_device_scalar ? DEVICE_POINTERS : HOST_POINTERS);
    const int status =
        call_with(library_function(name), words.data(), reals.data(), std::make_index_sequence<MOST_WORDS>());
    // A `device` dummy may be managed data, which the translator can't know.
    Twins::all().take_back();
    if (*letters == 'H') last_blas_status = status;
    return status;
}

template <class T>
T result_of(const char *signature, const Arguments &arguments) {
    T result{};
    call_library(signature, arguments, &result);
    return result;
}

}  // namespace

#define FIVE(prefix, row) prefix row##1, prefix row##2, prefix row##3, prefix row##4, prefix row##5
#define TWENTY(prefix) FIVE(prefix, a), FIVE(prefix, b), FIVE(prefix, c), FIVE(prefix, d)
#define PARAMETERS const char *signature, TWENTY(const Data *)
#define ARGUMENTS \
    signature, Arguments { TWENTY() }

extern "C" {

int wsf_library_status(PARAMETERS) { return call_library(ARGUMENTS, nullptr); }
void wsf_library_call(PARAMETERS) { call_library(ARGUMENTS, nullptr); }
int wsf_library_integer(PARAMETERS) { return result_of<int>(ARGUMENTS); }
float wsf_library_s(PARAMETERS) { return result_of<float>(ARGUMENTS); }
double wsf_library_d(PARAMETERS) { return result_of<double>(ARGUMENTS); }
_Complex float wsf_library_c(PARAMETERS) { return result_of<_Complex float>(ARGUMENTS); }
_Complex double wsf_library_z(PARAMETERS) { return result_of<_Complex double>(ARGUMENTS); }

void *wsf_blas_handle() { return default_handle(); }
int wsf_blas_error() { return std::exchange(last_blas_status, 0); }

void *wsf_address_for(const Data *data, long long callee) {
    Twins &twins = Twins::all();
    const bool is_fortran = twins.by_key.count(callee);
    if (is_fortran) return data->start;
    if (data->has_gaps()) stop("passing a device array", "a section with gaps needs an assumed-shape dummy");
    return twins.lend(data->start);
}

void wsf_take_back() { Twins::all().take_back(); }

}  // extern "C"
