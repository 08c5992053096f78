// `link-sdk`: asks the launcher, which alone knows where the package is installed.
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

int tl_link_sdk(const char *project, struct tl_error *err)
{
    char launcher[PATH_MAX];
    if (tl_own_launcher(launcher, err) < 0)
        return -1;
    pid_t pid = 0;
    int failure =
        posix_spawn(&pid, launcher, NULL, NULL, (char *[]){launcher, "link-sdk", (char *)project, NULL}, environ);
    errno = failure;
    if (failure)
        return tl_fail_errno(err, "cannot run %s", launcher);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status == 0 ? 0
                       : tl_fail(err, "the SDK was not linked into %s. Fix that, then run `tatolab link-sdk`", project);
}

int tl_link_sdk_main(const json_t *arguments)
{
    struct tl_error err;
    return tl_link_sdk(tl_json_get_text(arguments, "dir", "."), &err) < 0 ? tl_eprint_error(err.message) : TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "dir", .type = TL_OPTION_PATH, .value_name = "DIR", .help = "The project's folder, if not this one"},
    {0},
};

const struct tl_usage tl_link_sdk_usage = {
    .name = "link-sdk",
    .summary = "Let a project's tests and editor import the SDK",
    .details = "It links this install's `tatolab` package into `.streamlib/sdk`, as `new` and every load also do. Git "
               "ignores that folder, so run this in a fresh clone, as in CI.",
    .examples = "tatolab link-sdk && pytest",
    .options = options,
};
