#include "test.h"

#include <dirent.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/fd.h"

static uint64_t seed = 1;

__attribute__((constructor)) static void read_seed(void)
{
    const char *chosen = getenv("TL_SEED");
    if (chosen)
        seed = strtoull(chosen, NULL, 10);
}

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: with TL_SEED=%" PRIu64 ", this does not hold: %s\n", file, line, seed, what);
    abort();
}

void require_equal(uint64_t a, uint64_t b, const char *file, int line, const char *what)
{
    if (a == b)
        return;
    fprintf(stderr, "%" PRIu64 " is not %" PRIu64 "\n", a, b);
    give_up(file, line, what);
}

void assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%s\"\n", part, text ? text : "(null)");
    _fail(file, line);
}

// SplitMix64's finaliser.
uint64_t noise(uint64_t key)
{
    uint64_t bits = (key + (seed << 48)) * UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    REQUIRE(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

int make_folder(void **state)
{
    char *path = strdup("/tmp/tatolab-test-XXXXXX");
    *state = path;
    return path && mkdtemp(path) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int remove_folder(void **state)
{
    TL_AUTO_FREE char *path = *state;
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *folder, const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}
