// Puts the stand-ins in the place of the closed libraries' public functions, whichever copy a program loads and however
// it finds them.
//
// This is an audit library (see rtld-audit(7)): the loader shows it each object before any symbol is bound to that.
// It changes the values in the object's table of dynamic symbols, which linking and dlsym both read.
#define _GNU_SOURCE
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "refusals.h"

#define KEEPS_OTHERS 0

struct Library {
    const char *file, *functions;
    // What a function that has no stand-in returns.
    int not_supported;
};

static const struct Library LIBRARIES[] = {
    {"libcublas", "cublas", 15},
    {"libcublasLt", "cublasLt", 15},
    {"libcufft", "cufft", 16},
    {"libcurand", "curand", KEEPS_OTHERS},
    {"libnvidia-ml", "nvml", 3},
    // It has no stand-in, but would crash for want of the driver's private interface.
    {"libcupti", "cupti", 27},
};

struct Symbols {
    ElfW(Addr) bias;
    ElfW(Sym) * table;
    const char *names;
    // Of the GNU hash table. The chains are indexed as the symbols are.
    const uint32_t *buckets, *chains;
    uint32_t bucket_count, first_hashed;
};

static struct Symbols stand_in;
static unsigned refusals_used;

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// A wheel may have put a digest after the name.
static const struct Library *library_at(const char *path) {
    const char *name = file_name(path);
    for (size_t at = 0; at < sizeof LIBRARIES / sizeof *LIBRARIES; at++) {
        const size_t length = strlen(LIBRARIES[at].file);
        if (!strncmp(name, LIBRARIES[at].file, length) && (name[length] == '.' || name[length] == '-')) {
            return &LIBRARIES[at];
        }
    }
    return NULL;
}

static void *dynamic_entry(const struct link_map *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            const ElfW(Addr) address = entry->d_un.d_ptr;
            return (void *)(address < object->l_addr ? object->l_addr + address : address);
        }
    }
    return NULL;
}

static struct Symbols symbols_of(const struct link_map *object) {
    struct Symbols symbols = {.bias = object->l_addr};
    symbols.table = dynamic_entry(object, DT_SYMTAB);
    symbols.names = dynamic_entry(object, DT_STRTAB);
    const uint32_t *header = dynamic_entry(object, DT_GNU_HASH);
    if (header) {
        symbols.bucket_count = header[0];
        symbols.first_hashed = header[1];
        symbols.buckets = (const uint32_t *)((const ElfW(Addr) *)(header + 4) + header[2]);
        symbols.chains = symbols.buckets + symbols.bucket_count - symbols.first_hashed;
    }
    return symbols;
}

static uint32_t count_symbols(const struct link_map *object, const struct Symbols *symbols) {
    const uint32_t *older_table = dynamic_entry(object, DT_HASH);
    if (older_table) {
        return older_table[1];
    }
    uint32_t last = 0;
    for (uint32_t bucket = 0; bucket < symbols->bucket_count; bucket++) {
        last = symbols->buckets[bucket] > last ? symbols->buckets[bucket] : last;
    }
    while (last && !(symbols->chains[last] & 1)) {
        last++;
    }
    return last + 1;
}

// The address of one of the stand-in's symbols, or 0.
static ElfW(Addr) find(const char *prefix, const char *name) {
    char whole[256];
    snprintf(whole, sizeof whole, "warpsight_%s%s", prefix, name);
    uint32_t hash = 5381;
    for (const char *letter = whole; *letter; letter++) {
        hash = hash * 33 + *letter;
    }
    for (uint32_t at = stand_in.buckets[hash % stand_in.bucket_count]; at; at = stand_in.chains[at] & 1 ? 0 : at + 1) {
        if (!strcmp(stand_in.names + stand_in.table[at].st_name, whole)) {
            return stand_in.bias + stand_in.table[at].st_value;
        }
    }
    return 0;
}

static ElfW(Addr) refusal_of(const char *function, int status) {
    struct Refusal *refusals = (struct Refusal *)find("", "refusals");
    const int has_room = refusals_used < REFUSALS - 1;
    const unsigned number = has_room ? refusals_used++ : refusals_used;
    refusals[number].function = has_room ? function : "a function of a closed library";
    refusals[number].status = status;
    return find("", "first_refusal") + number * BYTES_OF_A_REFUSAL;
}

// What the loader gave the pages at an address.
static int protection_at(const struct link_map *object, const void *address) {
    const ElfW(Ehdr) *header = (void *)object->l_addr;
    const ElfW(Phdr) *segments = (void *)(object->l_addr + header->e_phoff);
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (ElfW(Addr))address - object->l_addr - segment->p_vaddr < segment->p_memsz) {
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
        }
    }
    return PROT_READ;
}

static void swap_symbols(const struct link_map *object, const struct Library *library) {
    const struct Symbols symbols = symbols_of(object);
    ElfW(Sym) *end = symbols.table + count_symbols(object, &symbols);
    char *pages = (char *)((ElfW(Addr))symbols.table & -sysconf(_SC_PAGESIZE));
    if (mprotect(pages, (char *)end - pages, PROT_READ | PROT_WRITE)) {
        perror("warpsight: can't stand in for a library of NVIDIA's");
        _exit(125);
    }
    for (ElfW(Sym) *symbol = symbols.table; symbol < end; symbol++) {
        const char *name = symbols.names + symbol->st_name;
        const int is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
        if (!is_function || strncmp(name, library->functions, strlen(library->functions))) {
            continue;
        }
        ElfW(Addr) *original = (ElfW(Addr) *)find("original_", name);
        if (original) {
            *original = symbols.bias + symbol->st_value;
        }
        ElfW(Addr) replacement = find("", name);
        if (!replacement && library->not_supported != KEEPS_OTHERS) {
            replacement = refusal_of(name, library->not_supported);
        }
        if (replacement) {
            symbol->st_value = replacement - symbols.bias;
        }
    }
    mprotect(pages, (char *)end - pages, protection_at(object, symbols.table));
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

// The stand-in is preloaded, so it comes before any library that the program needs.
unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    (void)cookie;
    if (space != LM_ID_BASE) {
        return 0;
    }
    const struct Library *library = library_at(object->l_name);
    if (!strcmp(file_name(object->l_name), "libwarpsight_libraries.so")) {
        stand_in = symbols_of(object);
    } else if (library && stand_in.buckets) {
        swap_symbols(object, library);
    }
    return 0;
}

// The folders of WARPSIGHT_LIBRARY_PATH are searched last, so that a program that brings its own libraries gets those.
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    static char path[PATH_MAX];
    (void)cookie;
    const char *folders = getenv("WARPSIGHT_LIBRARY_PATH");
    if (stage != LA_SER_DEFAULT || !folders || !access(name, F_OK)) {
        return (char *)name;
    }
    while (*folders) {
        const int length = strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folders, file_name(name));
        if (!access(path, F_OK)) {
            return path;
        }
        folders += length + (folders[length] == ':');
    }
    return (char *)name;
}
