// `c-flags`: hands over to the launcher, which alone knows where the package is installed.
#include <unistd.h>

#include "base/paths.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

static const struct tl_option options[] = {
    {.name = "cflags", .help = "Only those for compiling"},
    {.name = "libs", .help = "Only those for linking"},
    {0},
};

int tl_c_flags_main(const json_t *arguments)
{
    struct tl_error err;
    char launcher[PATH_MAX];
    if (tl_own_launcher(launcher, &err) < 0)
        return tl_eprint_error(err.message);
    char *argv[5] = {launcher, "c-flags"}, **next = argv + 2;
    for (const struct tl_option *option = options; option->name; option++)
        if (tl_json_get_bool(arguments, option->name))
            *next++ = (char *)option->name;
    execv(launcher, argv);
    tl_fail_errno(&err, "cannot run %s", launcher);
    return tl_eprint_error(err.message);
}

const struct tl_usage tl_c_flags_usage = {
    .name = "c-flags",
    .summary = "Print the compiler flags for a node written in C",
    .details = "They name this install's headers and `libtatolab.so`, with a run path. Put them after the source "
               "files. Spaces in a path are escaped, which a Makefile understands and a shell does with `eval`.",
    .examples = "cc imu.c -o imu $(tatolab c-flags)\n"
                "eval \"cc imu.c -o imu $(tatolab c-flags)\"",
    .options = options,
};
