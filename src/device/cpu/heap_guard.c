/* The functions below take the place of the allocator's in a kernel's own table of imports, so the
 * code that is checked is the code that is timed. Their blocks are ordinary ones of malloc's. A
 * block that another library gave to the kernel is not on the list, and has no guard band. */
#include "device/cpu/heap_guard.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Bytes of all ones are a NaN in every floating type. */
enum { POISON = 0xff, GUARD_BYTES = 256, MOST_POISONED = 1 << 24 };

struct block {
    unsigned char *start;
    size_t size;
    size_t usable; /* malloc keeps this just before the block, where a write would change it */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tree of tsearch's */
static size_t attached;
static struct block overrun; /* the first that was found; else it has no start */

static int compare_blocks(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct block *)a)->start,
              y = (uintptr_t)((const struct block *)b)->start;
    return (x > y) - (x < y);
}

static bool is_intact(const struct block *block)
{
    const unsigned char *guard = block->start + block->size;
    bool intact = guard[0] == POISON && memcmp(guard, guard + 1, GUARD_BYTES - 1) == 0 &&
                  malloc_usable_size(block->start) == block->usable;
    if (!intact && !overrun.start)
        overrun = *block;
    return intact;
}

static void *guarded_memalign(size_t alignment, size_t size)
{
    unsigned char *start =
        size > SIZE_MAX - GUARD_BYTES ? NULL : memalign(alignment, size + GUARD_BYTES);
    if (!start)
        return NULL;
    memset(start, POISON, size < MOST_POISONED ? size : MOST_POISONED);
    memset(start + size, POISON, GUARD_BYTES);
    struct block *block = memory_new(1, sizeof *block);
    *block = (struct block){start, size, malloc_usable_size(start)};
    pthread_mutex_lock(&lock);
    struct block **listed = tsearch(block, &blocks, compare_blocks);
    if (listed && *listed != block) { /* another library has freed the earlier one */
        free(*listed);
        *listed = block;
    }
    pthread_mutex_unlock(&lock);
    return start;
}

/* Takes a block off the list. Returns false if it is overrun, as malloc must not then be given it.
 */
static bool unlist(void *start, size_t *size)
{
    pthread_mutex_lock(&lock);
    struct block **listed = tfind(&(struct block){.start = start}, &blocks, compare_blocks);
    struct block *block = listed ? *listed : NULL;
    bool intact = !block || is_intact(block);
    *size = block ? block->size : malloc_usable_size(start);
    if (block)
        tdelete(block, &blocks, compare_blocks);
    pthread_mutex_unlock(&lock);
    free(block);
    return intact;
}

static void guarded_free(void *start)
{
    size_t size;
    if (unlist(start, &size))
        free(start);
}

static void *guarded_malloc(size_t size)
{
    return guarded_memalign(_Alignof(max_align_t), size);
}

static void *guarded_calloc(size_t count, size_t size)
{
    size_t total;
    void *start = __builtin_mul_overflow(count, size, &total) ? NULL : guarded_malloc(total);
    return start ? memset(start, 0, total) : NULL;
}

static void *guarded_realloc(void *old, size_t size)
{
    void *start = guarded_malloc(size);
    size_t old_size;
    if (start && old && unlist(old, &old_size)) {
        memcpy(start, old, old_size < size ? old_size : size);
        free(old);
    }
    return start;
}

static int guarded_posix_memalign(void **start, size_t alignment, size_t size)
{
    *start = guarded_memalign(alignment, size);
    return *start ? 0 : ENOMEM;
}

static void *guarded_aligned_new(size_t size, size_t alignment)
{
    return guarded_memalign(alignment, size);
}

typedef void any_function(void);

/* The patterns that begin with _Z are C++'s new and delete, in all their forms. */
static any_function *replacement_of(const char *name)
{
    static const struct {
        const char *pattern;
        any_function *function;
    } replacements[] = {
        {"malloc", (any_function *)guarded_malloc},
        {"calloc", (any_function *)guarded_calloc},
        {"realloc", (any_function *)guarded_realloc},
        {"aligned_alloc", (any_function *)guarded_memalign},
        {"memalign", (any_function *)guarded_memalign},
        {"posix_memalign", (any_function *)guarded_posix_memalign},
        {"free", (any_function *)guarded_free},
        {"_Zn[wa]mSt11align_val_t*", (any_function *)guarded_aligned_new},
        {"_Zn[wa]m", (any_function *)guarded_malloc},
        {"_Zn[wa]mRKSt9nothrow_t", (any_function *)guarded_malloc},
        {"_Zd[la]Pv*", (any_function *)guarded_free},
    };
    for (size_t i = 0; i < COUNT_OF(replacements); i++)
        if (fnmatch(replacements[i].pattern, name, 0) == 0)
            return replacements[i].function;
    return NULL;
}

/* glibc has already added the library's address to the entries that are pointers. */
static uintptr_t dynamic_entry(const struct link_map *map, int64_t tag)
{
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as integers
static bool replace_imports(const struct link_map *map, int64_t table_tag, int64_t size_tag)
{
    const ElfW(Rela) *relocations = (const void *)dynamic_entry(map, table_tag);
    const ElfW(Sym) *symbols = (const void *)dynamic_entry(map, DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(map, DT_STRTAB);
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    size_t count = relocations && symbols ? dynamic_entry(map, size_tag) / sizeof *relocations : 0;
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        any_function *function =
            symbol->st_shndx == SHN_UNDEF ? replacement_of(names + symbol->st_name) : NULL;
        uintptr_t slot = map->l_addr + relocations[i].r_offset;
        if (function && mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE) == 0) {
            *(any_function **)slot = function;
            found = true;
        }
    }
    return found;
}
// NOLINTEND(performance-no-int-to-ptr)

bool heap_guard_attach(void *library)
{
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return false;
    bool found = replace_imports(map, DT_JMPREL, DT_PLTRELSZ);
    found |= replace_imports(map, DT_RELA, DT_RELASZ);
    attached += found;
    return found;
}

void heap_guard_detach(void)
{
    if (--attached)
        return;
    tdestroy(blocks, free);
    blocks = NULL;
}

static void check_node(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        is_intact(*(struct block *const *)node);
}

void heap_guard_check(struct device *device)
{
    pthread_mutex_lock(&lock);
    twalk(blocks, check_node);
    pthread_mutex_unlock(&lock);
    if (!overrun.start)
        return;
    device_fail(device, STATUS_WRONG_RESULT,
                "it wrote outside a block of %zu bytes that it had allocated itself", overrun.size);
    device->fault.fatal = true; /* the heap may be damaged */
}
