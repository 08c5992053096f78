// `new`: a small working project, from the files in template/.
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wctype.h>

#include "base/fd.h"
#include "base/name.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "wire/json.h"

#define MAX_CAMERAS 256

static const struct template_file {
    const char *path;
    const char *text;
} templates[] = {
#include "templates.inc"
};

static const char *const subfolders[] = {"nodes", "tests"};

// What takes the place of the templates' marks.
struct project {
    char name[TL_NAME_SIZE], package[TL_NAME_SIZE];
    bool has_test_pattern;
};

// Python's keywords in lower case, and the name that stream.py imports.
static bool is_taken(const char *name)
{
    char word[TL_NAME_SIZE + 2];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(" and as assert async await break class continue def del elif else except finally for from global if "
                  "import in is lambda nonlocal not or pass raise return stream try while with yield ",
                  word);
}

// One that serves as a Python function's and a stream's, with the letters of `locale`.
static void name_after(const char *folder, const char *locale, char name[TL_NAME_SIZE])
{
    char path[PATH_MAX], cast[TL_NAME_SIZE];
    tl_name_cast(realpath(folder, path) ? strrchr(path, '/') + 1 : "", cast);
    locale_t letters = newlocale(LC_CTYPE_MASK, locale, NULL);
    char *to = cast;
    for (const char *at = cast, *from = at, *end = cast + strlen(cast); at < end; from = at) {
        uint32_t code = tl_utf8_next(&at, end);
        bool stays = code < 0x80 ? isalnum((int)code) : letters && iswalnum_l(code, letters);
        size_t size = stays ? (size_t)(at - from) : 1;
        to = (char *)memmove(to, stays ? from : "_", size) + size;
    }
    *to = '\0';
    if (letters)
        freelocale(letters);
    const char *start = cast + strspn(cast, "_");
    bool needs_prefix = !*start || isdigit((unsigned char)*start);
    snprintf(path, sizeof path, "%s%s", needs_prefix ? "stream_" : "", start);
    tl_name_cast(path, name);
    for (char *mark = name; (mark = strchr(mark, '~'));)
        *mark = '_';
    for (size_t size = strlen(name); name[size - 1] == '_'; size--)
        name[size - 1] = '\0';
    if (is_taken(name)) {
        memcpy(cast, name, sizeof cast);
        snprintf(name, TL_NAME_SIZE, "my_%s", cast);
    }
}

static int check_clashes(int folder, const char *dir, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer found = {0};
    struct stat status;
    for (size_t i = 0; i < TL_LENGTH(templates); i++)
        if (fstatat(folder, templates[i].path, &status, AT_SYMLINK_NOFOLLOW) == 0)
            tl_buffer_printf(&found, ", %s", templates[i].path);
    for (size_t i = 0; i < TL_LENGTH(subfolders); i++)
        if (fstatat(folder, subfolders[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (fstatat(folder, subfolders[i], &status, 0) < 0 || !S_ISDIR(status.st_mode)))
            tl_buffer_printf(&found, ", %s", subfolders[i]);
    if (found.size)
        return tl_fail(err, "%s already has %s. Nothing was written: choose another folder", dir, found.data + 2);
    return 0;
}

static void fill_in(const char *rest, const struct project *project, struct tl_buffer *text)
{
    bool is_pattern = project->has_test_pattern;
    const char *const marks[][2] = {
        {"@NAME@", project->name},
        {"@PACKAGE@", project->package},
        {"@IMPORTS@",
         is_pattern ? "DisplayWindow, StreamBuilder, TestPatternSource" : "CameraSource, DisplayWindow, StreamBuilder"},
        {"@SOURCE@", is_pattern ? "TestPatternSource, name=\"camera\", config={\"pattern\": \"motion\"}"
                                : "CameraSource, name=\"camera\""},
    };
    while (*rest) {
        size_t i = 0;
        while (i < TL_LENGTH(marks) && strncmp(rest, marks[i][0], strlen(marks[i][0])) != 0)
            i++;
        if (i < TL_LENGTH(marks)) {
            tl_buffer_add_text(text, marks[i][1]);
            rest += strlen(marks[i][0]);
        } else {
            tl_buffer_add(text, rest++, 1);
        }
    }
}

// Leaves no file behind when it fails.
static int write_file(int folder, const struct template_file *file, const struct project *project)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    fill_in(file->text, project, &text);

    TL_AUTO_CLOSE int fd = text.failed ? -1 : openat(folder, file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    if (tl_write_all(fd, text.data, text.size) == 0)
        return 0;
    int cause = errno;
    unlinkat(folder, file->path, 0);
    errno = cause;
    return -1;
}

static int write_project(const char *dir, struct project *project, struct tl_error *err)
{
    if (tl_make_folders(dir, 0777, err) < 0)
        return -1;
    TL_AUTO_CLOSE int folder = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return tl_fail_errno(err, "cannot open the folder %s", dir);
    if (check_clashes(folder, dir, err) < 0)
        return -1;
    name_after(dir, "C.UTF-8", project->name);
    name_after(dir, "C", project->package);

    bool was_made[TL_LENGTH(subfolders)];
    for (size_t i = 0; i < TL_LENGTH(subfolders); i++)
        was_made[i] = mkdirat(folder, subfolders[i], 0777) == 0;
    size_t written = 0;
    while (written < TL_LENGTH(templates) && write_file(folder, &templates[written], project) == 0)
        written++;
    if (written == TL_LENGTH(templates))
        return 0;
    tl_fail_errno(err, "cannot write %s in %s", templates[written].path, dir);
    while (written > 0)
        unlinkat(folder, templates[--written].path, 0);
    for (size_t i = 0; i < TL_LENGTH(subfolders); i++)
        if (was_made[i])
            unlinkat(folder, subfolders[i], AT_REMOVEDIR);
    return -1;
}

// So that the line can be pasted into a shell, whatever the folder is called.
static void print_quoted(const char *path)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    const char *quote = path[strspn(path, harmless)] ? "'" : "";
    TL_AUTO_BUFFER struct tl_buffer word = {0};
    tl_buffer_printf(&word, "%s%s", quote, *path == '-' ? "./" : "");
    for (; *path; path++)
        tl_buffer_add(&word, *path == '\'' ? "'\\''" : path, *path == '\'' ? 4 : 1);
    tl_buffer_add_text(&word, quote);
    tl_out_printable(tl_buffer_text(&word));
}

static bool is_camera_plugged_in(void)
{
    for (int number = 0; number < MAX_CAMERAS; number++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/video%d", number);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

int tl_new_main(const json_t *arguments)
{
    struct tl_error err;
    struct project project = {.has_test_pattern = tl_json_get_bool(arguments, "test_pattern")};
    const char *name = project.name, *dir = tl_json_get_text(arguments, "dir", "");
    if (write_project(dir, &project, &err) < 0)
        return tl_eprint_error(err.message);
    if (tl_link_sdk(dir, &err) < 0)
        tl_eprint_error(err.message); // the stream runs all the same
    tl_out_printf("Made the stream %s. Run it:\n\n  cd ", name);
    print_quoted(dir);
    tl_out_printf("\n  tatolab dev\n\n"
                  "Then edit nodes/inverter.py, test it with `pytest`, and look inside from another terminal:\n\n"
                  "  tatolab graph --stream %s\n"
                  "  tatolab exchange --channel %s/inverter/inverted --out frames/\n",
                  name, name);
    if (!project.has_test_pattern && !is_camera_plugged_in())
        tl_out_text("\nNo camera is plugged in, so the stream will wait for one. To do without, change "
                    "CameraSource to\nTestPatternSource in stream.py, as `tatolab new "
                    "--test-pattern` does.\n");
    return TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "dir",
     .type = TL_OPTION_PATH,
     .value_name = "DIR",
     .positional = true,
     .required = true,
     .help = "The project's folder, which is made if need be"},
    {.name = "test_pattern", .help = "Use the test pattern as the source, in place of a camera"},
    {0},
};

const struct tl_usage tl_new_usage = {
    .name = "new",
    .summary = "Write a small working project",
    .details = "It has a camera, a Python node with a test, and a window, and its stream is named after the folder. If "
               "any of its files is already there, nothing is written.",
    .examples = "tatolab new porch",
    .options = options,
};
