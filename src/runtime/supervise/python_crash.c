#include "runtime/supervise/python_crash.h"

#include <stdio.h>
#include <string.h>

#include <tatolab/clock.h>

#include "base/text.h"

static bool starts_with(const char *line, const char *words)
{
    return strncmp(line, words, strlen(words)) == 0;
}

bool tl_python_crash_is_recent(const struct tl_python_crash *crash)
{
    return crash->began_ns && tl_now_ns() - crash->began_ns < 5 * TL_SECOND;
}

bool tl_python_crash_add_line(struct tl_python_crash *crash, const char *text, size_t size)
{
    char line[sizeof crash->place] = "";
    memcpy(line, text, tl_utf8_cut(text, size, sizeof line - 1));
    if (starts_with(line, "Fatal Python error: ") && !tl_python_crash_is_recent(crash)) {
        *crash = (struct tl_python_crash){tl_now_ns()};
        return strstr(line, "Segmentation fault") || strstr(line, "Aborted") || strstr(line, "Bus error");
    }
    if (!tl_python_crash_is_recent(crash))
        return false;
    char *number = starts_with(line, "  File \"") ? strstr(line, "\", line ") : NULL;
    if (!number) {
        crash->is_in_crashed_thread = starts_with(line, "Current thread ");
        return true;
    }
    // The innermost frame that is the user's, or else the innermost.
    bool is_users = !strstr(line, "/lib/python3") && !strstr(line, "/tatolab/_") && !strstr(line, "\"<frozen ");
    if (crash->is_in_crashed_thread && !crash->has_users_frame && (is_users || !*crash->place)) {
        *number = '\0';
        snprintf(crash->place, sizeof crash->place, "%.200s:%.54s", line + strlen("  File \""),
                 number + strlen("\", line "));
        crash->has_users_frame = is_users;
    }
    return true;
}
