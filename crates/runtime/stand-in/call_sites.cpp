// Where the program made a call. A frame is a file's number in its top 16 bits, and below them an address in that
// file as its debugging data counts, or a marked line of Python.
#include "client.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <set>
#include <utility>

namespace {

constexpr int DEEPEST_STACK = 40;
constexpr uint64_t IS_A_LINE = 1ull << 47, MOST_FILES = 1 << 16;

struct LoadedObject {
    uint64_t bias, start, end;
    std::string path;
};

struct Sites {
    std::mutex lock;
    // By their ends.
    std::map<uint64_t, LoadedObject> objects;
    unsigned long long loads_seen = 0;
    std::set<std::string> with_kernels;
    std::map<std::string, uint64_t> numbers;
    std::vector<std::string> unsent;

    static int list_object(dl_phdr_info *info, size_t, void *listing) {
        LoadedObject object{info->dlpi_addr, UINT64_MAX, 0};
        for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
            if (part->p_type == PT_LOAD) {
                object.start = std::min(object.start, object.bias + part->p_vaddr);
                object.end = std::max(object.end, object.bias + part->p_vaddr + part->p_memsz);
            }
        if (char *path = realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", nullptr))
            object.path = path, free(path);
        static_cast<Sites *>(listing)->objects[object.end] = object;
        return 0;
    }

    void refresh() {
        unsigned long long loads = 0;
        dl_iterate_phdr(
            [](dl_phdr_info *info, size_t, void *loads) { return *(unsigned long long *)loads = info->dlpi_adds, 1; },
            &loads);
        if (std::exchange(loads_seen, loads) != loads) objects.clear(), dl_iterate_phdr(list_object, this);
    }

    const LoadedObject *holding(const void *address) const {
        const auto found = objects.upper_bound(Word(address).bits);
        return found != objects.end() && found->second.start <= Word(address).bits ? &found->second : nullptr;
    }

    void add_frame(std::vector<Word> &stack, const std::string &file, uint64_t place) {
        const auto [known, is_new] = numbers.emplace(file, numbers.size());
        if (is_new) unsent.push_back(file);
        const uint64_t frame = known->second << 48 | place;
        if (known->second < MOST_FILES) stack.push_back(frame);
    }
};

Sites &sites() {
    static Sites *only = new Sites;
    return *only;
}

// Calls a function of Python's stable interface.
#define PYTHON(Result, name, ...)                                                            \
    [](auto... arguments) {                                                                  \
        static void *function = dlsym(RTLD_DEFAULT, #name);                                  \
        return reinterpret_cast<Result (*)(decltype(arguments)...)>(function)(arguments...); \
    }(__VA_ARGS__)

std::vector<std::pair<std::string, int>> python_lines() {
    std::vector<std::pair<std::string, int>> lines;
    // Waiting for Python's lock while we hold ours could deadlock.
    if (!runs_python() || Lock::is_held() || !PYTHON(void *, PyGILState_GetThisThreadState)) return lines;
    const int state = PYTHON(int, PyGILState_Ensure);
    void *raised[3], *frame = PYTHON(void *, PyEval_GetFrame);
    PYTHON(void, PyErr_Fetch, raised, raised + 1, raised + 2);
    PYTHON(void, Py_IncRef, frame);
    while (frame && lines.size() < DEEPEST_STACK) {
        void *code = PYTHON(void *, PyObject_GetAttrString, frame, "f_code");
        if (!code) break;
        void *name = PYTHON(void *, PyObject_GetAttrString, code, "co_filename");
        void *path = PYTHON(void *, PyUnicode_EncodeFSDefault, name);
        if (path)
            lines.emplace_back(PYTHON(const char *, PyBytes_AsString, path), PYTHON(int, PyFrame_GetLineNumber, frame));
        for (void *done :
             {path, name, code, std::exchange(frame, PYTHON(void *, PyObject_GetAttrString, frame, "f_back"))})
            PYTHON(void, Py_DecRef, done);
    }
    PYTHON(void, Py_DecRef, frame);
    PYTHON(void, PyErr_Restore, raised[0], raised[1], raised[2]);
    PYTHON(void, PyGILState_Release, state);
    return lines;
}

}  // namespace

bool runs_python() {
    static const auto is_initialized = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
    return is_initialized && is_initialized();
}

std::vector<Word> call_stack() {
    std::vector<Word> stack;
    void *frames[DEEPEST_STACK];
    const int depth = backtrace(frames, DEEPEST_STACK);
    // Frames are return addresses, which lie past their instructions.
    void **faulted = std::find(frames, frames + depth, this_thread().faulted_at);
    if (faulted < frames + depth) *faulted = static_cast<char *>(*faulted) + 1;
    const bool in_python = runs_python();
    const auto lines = python_lines();
    const std::lock_guard<std::mutex> lock(sites().lock);
    sites().refresh();
    const LoadedObject *self = sites().holding((void *)call_stack);
    for (int at = 0; at < depth; at++) {
        const LoadedObject *object = sites().holding(frames[at]);
        // The interpreter's own code is not the user's, even if it has debugging data.
        if (object && object != self && (!in_python || sites().with_kernels.count(object->path)))
            sites().add_frame(stack, object->path, Word(frames[at]).bits - object->bias);
    }
    for (const auto &[file, line] : lines) sites().add_frame(stack, file, IS_A_LINE | unsigned(line));
    return stack;
}

std::vector<std::string> new_site_files() {
    const std::lock_guard<std::mutex> lock(sites().lock);
    return std::exchange(sites().unsent, {});
}

// Another thread of the parent may have been changing the old tables, so they are not even destroyed.
void forget_site_files() { new (&sites()) Sites; }

std::string file_holding(const void *address) {
    const std::lock_guard<std::mutex> lock(sites().lock);
    sites().refresh();
    const LoadedObject *object = sites().holding(address);
    return object ? object->path : "";
}

void note_cuda_object(const void *address) {
    const std::string path = file_holding(address);
    const std::lock_guard<std::mutex> lock(sites().lock);
    sites().with_kernels.insert(path);
}
