// NVTX ranges. NVTX's headers load the library that NVTX_INJECTION64_PATH names, and let it fill their tables of
// functions. A toolkit need not have those headers, so the numbers of that public interface are repeated here.
#include "client.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

namespace {

constexpr int CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5;
// A call is labelled with so many of the latest started ranges, and as many of the innermost pushed ones.
constexpr size_t MOST_NAMED = 16;

struct NvtxAttributes {
    enum { ASCII = 1, WIDE, REGISTERED };
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

struct Range {
    const void *domain;
    std::string name;
};

// Pushed ranges belong to their thread, and started ones to the process. They outlive the destructors that may pop
// them.
std::vector<Range> &pushed_ranges() {
    thread_local auto *ranges = new std::vector<Range>;
    return *ranges;
}

auto &started_ranges = *new std::map<uint64_t, std::string>;
std::atomic<uint64_t> last_range;
std::mutex started_lock;

std::string range_name(const char *text) { return text ? text : ""; }

std::string range_name(const wchar_t *text) {
    std::string utf8;
    for (; text && *text; text++) {
        const uint32_t code = *text, more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
        utf8 += char((more ? 0xff80 >> more : 0) | code >> 6 * more);
        for (int left = more; left--;) utf8 += char(0x80 | (code >> 6 * left & 0x3f));
    }
    return utf8;
}

std::string range_name(const NvtxAttributes *it) {
    if (!it || !it->message_type) return "";
    if (it->message_type == it->REGISTERED) return it->message ? *static_cast<const std::string *>(it->message) : "";
    return it->message_type == it->WIDE ? range_name((const wchar_t *)it->message)
                                        : range_name((const char *)it->message);
}

int &depth_in(const void *domain) {
    thread_local auto *depths = new std::map<const void *, int>;
    return (*depths)[domain];
}

template <class T>
int push_in(const void *domain, const T *what) {
    pushed_ranges().push_back({domain, range_name(what)});
    return depth_in(domain)++;
}

int pop_in(const void *domain) {
    if (!depth_in(domain)) return -1;
    auto &ranges = pushed_ranges();
    const auto is_in_domain = [&](const Range &range) { return range.domain == domain; };
    ranges.erase(std::next(std::find_if(ranges.rbegin(), ranges.rend(), is_in_domain)).base());
    return --depth_in(domain);
}

template <class T>
uint64_t start_in(const void *, const T *what) {
    const std::string name = range_name(what);
    const std::lock_guard<std::mutex> lock(started_lock);
    return started_ranges.emplace(++last_range, name).first->first;
}

void end_in(const void *, uint64_t range) {
    const std::lock_guard<std::mutex> lock(started_lock);
    started_ranges.erase(range);
}

// A registered string or a domain is the one copy of its text.
template <class T>
const void *intern_in(const void *, const T *text) {
    static auto &texts = *new std::map<std::string, bool>;
    const Lock lock;
    return &texts.emplace(range_name(text), true).first->first;
}

template <auto function, class... T>
auto in_no_domain(T... arguments) {
    return function(nullptr, arguments...);
}

}  // namespace

std::vector<std::string> open_ranges() {
    std::vector<std::string> names;
    if (last_range) {
        const std::lock_guard<std::mutex> lock(started_lock);
        for (auto range = started_ranges.rbegin(); range != started_ranges.rend() && names.size() < MOST_NAMED;
             ++range) {
            names.insert(names.begin(), range->second);
        }
    }
    const std::vector<Range> &pushed = pushed_ranges();
    for (size_t at = pushed.size() - std::min(pushed.size(), MOST_NAMED); at < pushed.size(); at++) {
        names.push_back(pushed[at].name);
    }
    return names;
}

extern "C" int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t)) {
    struct Callbacks {
        size_t size;
        int (*table_of)(int module, void ****slots, unsigned *count);
    };
    const auto *callbacks = static_cast<const Callbacks *>(export_table(CALLBACKS_TABLE));
    const auto fill = [&](int module, unsigned slot, auto *function) {
        void ***slots;
        unsigned count;
        if (callbacks && callbacks->table_of(module, &slots, &count) && slot < count && slots[slot])
            *slots[slot] = (void *)function;
    };
    fill(CORE_MODULE, 4, in_no_domain<start_in<NvtxAttributes>, const NvtxAttributes *>);
    fill(CORE_MODULE, 5, in_no_domain<start_in<char>, const char *>);
    fill(CORE_MODULE, 6, in_no_domain<start_in<wchar_t>, const wchar_t *>);
    fill(CORE_MODULE, 7, in_no_domain<end_in, uint64_t>);
    fill(CORE_MODULE, 8, in_no_domain<push_in<NvtxAttributes>, const NvtxAttributes *>);
    fill(CORE_MODULE, 9, in_no_domain<push_in<char>, const char *>);
    fill(CORE_MODULE, 10, in_no_domain<push_in<wchar_t>, const wchar_t *>);
    fill(CORE_MODULE, 11, in_no_domain<pop_in>);
    fill(DOMAINS_MODULE, 2, start_in<NvtxAttributes>);
    fill(DOMAINS_MODULE, 3, end_in);
    fill(DOMAINS_MODULE, 4, push_in<NvtxAttributes>);
    fill(DOMAINS_MODULE, 5, pop_in);
    fill(DOMAINS_MODULE, 10, intern_in<char>);
    fill(DOMAINS_MODULE, 11, intern_in<wchar_t>);
    fill(DOMAINS_MODULE, 12, in_no_domain<intern_in<char>, const char *>);
    fill(DOMAINS_MODULE, 13, in_no_domain<intern_in<wchar_t>, const wchar_t *>);
    return 1;
}
