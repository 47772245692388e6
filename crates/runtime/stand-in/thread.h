// The state of one of the program's threads.
#pragma once
#include <cstdint>
#include <string>

struct Thread {
    uint64_t number;
    int device;
    int last_error;
    // The outermost CUDA call in progress.
    const char *api;
    // The instruction that touched protected memory.
    const void *faulted_at;
    // The call came by a name that makes stream 0 the thread's own.
    bool per_thread_default;
    // The runtime has made the primary context current.
    bool used_runtime;
    bool is_asking;

    bool is_in_runtime_call() const;
};

Thread &this_thread();
void note_runtime_use();
bool has_used_runtime();
int unsupported(const std::string &what);

// Gives a variable another value for a scope.
template <class T>
class Scoped {
    T &variable;
    T before;

   public:
    Scoped(T &variable, T value) : variable(variable), before(variable) { variable = value; }
    ~Scoped() { variable = before; }
};

// While one lasts, failures are reported under this name.
struct Api : Scoped<const char *> {
    explicit Api(const char *name) : Scoped(this_thread().api, this_thread().api ? this_thread().api : name) {}
};

// Any call's arguments: none takes a float, or more than sixteen words.
#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k, T l, T m, T n, T o, T p
int pass_on(void (*call)(), WORDS(long));
