// How values cross the socket. ../src/protocol/wire.rs has the same encoding, and protocol.h is generated from Rust.
#pragma once
// We define the calls that the headers warn their users of.
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// An address, a size or a handle.
struct Word {
    uint64_t bits = 0;

    Word() = default;
    template <class T>
    Word(T *pointer) : bits(reinterpret_cast<uint64_t>(pointer)) {}
    template <class T, class = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    Word(T number) : bits(static_cast<uint64_t>(number)) {}

    template <class T>
    explicit operator T() const {
        return (T)bits;
    }
};

struct Nothing {
    template <class Visit>
    void fields(Visit &&) {}
};

using ModuleId = struct OpaqueModule *;
using KernelId = struct OpaqueKernel *;

template <class T>
constexpr bool IS_PLAIN = std::is_scalar_v<T> || std::is_same_v<T, Word>;

struct Writer {
    std::string bytes;

    template <class... T>
    void operator()(T &...values) {
        (put(values), ...);
    }

    template <class T>
    void put(T &value) {
        if constexpr (IS_PLAIN<T>) {
            bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
        } else {
            value.fields(*this);
        }
    }

    template <class T, size_t N>
    void put(std::array<T, N> &values) {
        for (T &value : values) put(value);
    }

    template <class T>
    void put(std::vector<T> &values) {
        uint64_t count = values.size();
        put(count);
        for (T &value : values) put(value);
    }

    void put(std::string &text) {
        uint64_t count = text.size();
        put(count);
        bytes += text;
    }
};

struct Reader {
    std::string_view rest;

    template <class... T>
    void operator()(T &...values) {
        (get(values), ...);
    }

    template <class T>
    void get(T &value) {
        if constexpr (IS_PLAIN<T>) {
            rest.remove_prefix(rest.copy(reinterpret_cast<char *>(&value), sizeof value));
        } else {
            value.fields(*this);
        }
    }

    template <class T, size_t N>
    void get(std::array<T, N> &values) {
        for (T &value : values) get(value);
    }

    template <class T>
    void get(std::vector<T> &values) {
        uint64_t count = 0;
        get(count);
        values.resize(count);
        for (T &value : values) get(value);
    }

    void get(std::string &text) {
        uint64_t count = 0;
        get(count);
        text = rest.substr(0, count);
        rest.remove_prefix(text.size());
    }
};

// Fails the call in progress, for a reason that only this side can see.
cudaError_t fail(cudaError_t status, const std::string &reason);

// Stores a result, or fails if there is no place for it.
template <class T, class U>
cudaError_t answer(T *place, const U &value) {
    if (!place) return fail(cudaErrorInvalidValue, "the place for its result is a null pointer");
    *place = T(value);
    return cudaSuccess;
}

template <class T>
struct Answer {
    cudaError_t status;
    std::string reason;
    T value{};

    operator cudaError_t() const { return status; }
    const T *operator->() const { return &value; }

    template <class Place>
    cudaError_t into(Place *place) const {
        return status ? status : answer(place, value);
    }

    template <class Place, class Record, class Field>
    cudaError_t into(Place *place, Field Record::*field) const {
        return status ? status : answer(place, value.*field);
    }
};

// client.cpp. A failure becomes this thread's last error.
Answer<std::string> exchange(uint32_t call, const std::string &arguments);

template <class Result, class... Arguments>
Answer<Result> ask(uint32_t call, Arguments &...arguments) {
    Writer writer;
    writer(arguments...);
    Answer<std::string> raw = exchange(call, writer.bytes);
    Answer<Result> result{raw.status, std::move(raw.reason)};
    if (!raw.status) Reader{raw.value}(result.value);
    return result;
}
