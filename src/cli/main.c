#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/completion/complete.h"
#include "cli/render/help.h"
#include "cli/render/output.h"

// Were one of the three closed, the next socket or file would take its place and get what is printed.
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

static int dispatch(char *const *words)
{
    const char *first = words[0];
    if (!first) {
        TL_AUTO_BUFFER struct tl_buffer overview = {0};
        tl_add_overview(&overview);
        tl_eprint("%s", tl_buffer_text(&overview));
        return TL_EXIT_USAGE;
    }
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        tl_out_text("tatolab " TL_VERSION "\n");
        return TL_EXIT_DONE;
    }
    if (strcmp(first, TL_COMPLETE_COMMAND) == 0) {
        tl_complete(words + 1);
        return TL_EXIT_DONE;
    }
    struct tl_error err;
    bool wants_help = strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
    const struct tl_command *command = tl_command_find(wants_help ? "help" : first, &err);
    if (command)
        return tl_command_run(command, words + 1);
    if (*first == '-')
        tl_fail(&err, "%.*s cannot come before the command: only --help and --version can", (int)strcspn(first, "="),
                first);
    tl_eprint_error(err.message);
    return TL_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    // Both then show as a write that fails.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return tl_out_finish(dispatch(argv + (argc > 0)));
}
