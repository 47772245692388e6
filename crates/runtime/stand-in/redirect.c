// Sends the calls of a CUDA runtime that a program brings along, linked statically or not, to the stand-in.
//
// This is an audit library (see rtld-audit(7)): the loader shows it each object before any of that object's code
// runs. If the object's symbol table names the runtime's public calls, each gets a jump over its first bytes.
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
struct __attribute__((packed)) FarJump {
    uint16_t load_r11;
    uint64_t target;
    char jump_to_r11[3];
};
struct __attribute__((packed)) NearJump {
    uint8_t jump;
    int32_t distance;
};
#define FAR_JUMP(to) {0xbb49, to, "\x41\xff\xe3"}
#define NEAR_JUMP(from, to) {0xe9, (to) - (from) - sizeof(struct NearJump)}
#else
struct FarJump {
    uint32_t load_x16, jump_to_x16;
    uint64_t target;
};
struct NearJump {
    uint32_t jump;
};
#define FAR_JUMP(to) {0x58000050, 0xd61f0200, to}
#define NEAR_JUMP(from, to) {0x14000000 | (((to) - (from)) >> 2 & 0x3ffffff)}
#endif

struct Symbols {
    char *file;
    size_t bytes;
    const ElfW(Sym) * first, *end;
    const char *names;
    ElfW(Addr) bias;
};

static struct Symbols stand_in;

// The full table if the object has one, and otherwise that of its exports.
static struct Symbols symbols_of(const struct link_map *object, int exports_only) {
    struct Symbols it = {.bias = object->l_addr};
    struct stat status;
    const int file = open(*object->l_name ? object->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return it;
    char *bytes = fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) return it;
    it.file = bytes, it.bytes = status.st_size;
    const ElfW(Ehdr) *header = (void *)bytes;
    if (header->e_shoff > it.bytes || header->e_shnum * sizeof(ElfW(Shdr)) > it.bytes - header->e_shoff) return it;
    const ElfW(Shdr) *sections = (void *)(bytes + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const int wanted = table->sh_type == SHT_SYMTAB ? !exports_only : table->sh_type == SHT_DYNSYM && !it.first;
        if (!wanted || table->sh_offset + table->sh_size > it.bytes || table->sh_link >= header->e_shnum) continue;
        it.first = (void *)(bytes + table->sh_offset), it.end = it.first + table->sh_size / sizeof *it.first;
        it.names = bytes + sections[table->sh_link].sh_offset;
    }
    return it;
}

static int is_function(const ElfW(Sym) * symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

static ElfW(Addr) address_of(const struct Symbols *in, const char *prefix, const char *name) {
    char whole[256];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    for (const ElfW(Sym) *symbol = in->first; symbol < in->end; symbol++)
        if (is_function(symbol) && !strcmp(in->names + symbol->st_name, whole)) return in->bias + symbol->st_value;
    return 0;
}

// What replaces a function, or 0 if it is no call of the runtime.
static ElfW(Addr) replacement(const struct Symbols *in, const ElfW(Sym) * symbol, const char *version) {
    const char *name = in->names + symbol->st_name;
    if (!is_function(symbol) || strncmp(name + strspn(name, "_"), "cuda", 4) ||
        symbol->st_size < sizeof(struct NearJump))
        return 0;
    return address_of(&stand_in, version, name) ?: address_of(&stand_in, "", name);
}

static void overwrite(ElfW(Addr) at, const void *code, size_t bytes) {
    char *page = (char *)(at & -sysconf(_SC_PAGESIZE));
    const size_t span = (char *)at + bytes - page;
    if (mprotect(page, span, PROT_READ | PROT_WRITE | PROT_EXEC))
        perror("warpsight: can't redirect the CUDA runtime"), _exit(125);
    memcpy((void *)at, code, bytes);
    mprotect(page, span, PROT_READ | PROT_EXEC);
    __builtin___clear_cache((char *)at, (char *)at + bytes);
}

static void redirect(const struct link_map *object) {
    const struct Symbols own = symbols_of(object, 0);
    if (address_of(&own, "", "__cudaRegisterFatBinary")) {
        const char *version = address_of(&own, "", "cudaThreadSynchronize") ? "cuda12_" : "cuda13_";
        // A function too short for a far jump goes by way of one in the dead body of the longest.
        const ElfW(Sym) *longest = NULL;
        for (const ElfW(Sym) *symbol = own.first; symbol < own.end; symbol++)
            if ((!longest || symbol->st_size > longest->st_size) && replacement(&own, symbol, version))
                longest = symbol;
        size_t used = sizeof(struct FarJump);
        for (const ElfW(Sym) *symbol = own.first; symbol < own.end; symbol++) {
            const ElfW(Addr) start = own.bias + symbol->st_value, target = replacement(&own, symbol, version);
            const struct FarJump far = FAR_JUMP(target);
            if (target && symbol->st_size >= sizeof far) {
                overwrite(start, &far, sizeof far);
            } else if (target && used + sizeof far <= longest->st_size) {
                const ElfW(Addr) relay = own.bias + longest->st_value + used;
                const struct NearJump near = NEAR_JUMP(start, relay);
                overwrite(relay, &far, sizeof far), overwrite(start, &near, sizeof near);
                used += sizeof far;
            }
        }
    }
    if (own.file) munmap(own.file, own.bytes);
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    if (space != LM_ID_BASE) return 0;
    if (stand_in.first) {
        redirect(object);
    } else if (!strcmp(strrchr(object->l_name, '/') ?: "", "/libwarpsight.so")) {
        // It is preloaded, so only the program and a few others have had to wait for it.
        stand_in = symbols_of(object, 1);
        for (const struct link_map *earlier = object->l_prev; earlier; earlier = earlier->l_prev) redirect(earlier);
    }
    return 0;
}
