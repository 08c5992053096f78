#include "client/run/recipe.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

#define STREAM_FILE "stream.py"

struct location {
    const struct tl_caller *caller;
    char project[PATH_MAX];
    char file[PATH_MAX];  // absolute, or a module's name
    const char *function; // or NULL
};

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool has_entry(const char *folder, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

// The rest of `path` after `folder`, or NULL when it is not in there.
static const char *within(const char *path, const char *folder)
{
    size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/' ? path + size + 1 : NULL;
}

static int resolve_folder(const char *typed, char folder[PATH_MAX], struct tl_error *err)
{
    if (!realpath(typed, folder))
        return tl_fail_errno(err, "cannot open the folder %s", typed);
    return is_folder(folder) ? 0 : tl_fail(err, "%s is not a folder", typed);
}

static int is_python_file(const struct dirent *entry)
{
    return fnmatch("*.py", entry->d_name, FNM_PERIOD) == 0;
}

static int refuse_missing(const struct tl_caller *caller, const char *folder, const char *name, struct tl_error *err)
{
    struct dirent **others = NULL;
    int count = scandir(folder, &others, is_python_file, alphasort);
    struct tl_choices choices = {.typed = name};
    for (int i = 0; i < count; i++)
        tl_choices_add(&choices, others[i]->d_name);
    if (choices.count)
        tl_fail(err, "there is no %s in %s. Name a project with %s, or one of these Python files: %s", name, folder,
                TL_FLAG(caller, "dir"), tl_choices_text(&choices));
    else if (has_entry(folder, "pyproject.toml"))
        tl_fail(err, "there is no %s in %s. Name the stream's file by its path, or as package.module:function", name,
                folder);
    else
        tl_fail(err, "there is no %s in %s. Go to a project's folder, or make one with %s", name, folder,
                TL_NEXT_STEP(caller, "new", {"dir", "DIR"}));
    for (int i = 0; i < count; i++)
        free(others[i]);
    free((void *)others);
    return -1;
}

// Only its folder is resolved: a file that is a link belongs to the project that has the link.
static int resolve_file(const char *typed, struct location *location, char folder[PATH_MAX], struct tl_error *err)
{
    char copy[PATH_MAX], *file = location->file;
    tl_text_copy(copy, sizeof copy, typed);
    const char *slash = strrchr(typed, '/'), *name = slash ? slash + 1 : typed;
    if (resolve_folder(dirname(copy), folder, err) < 0)
        return tl_fail(err, "cannot find %s: %s", name, err->message);
    snprintf(file, PATH_MAX, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
    if (access(file, R_OK) == 0)
        return 0;
    return errno == ENOENT ? refuse_missing(location->caller, folder, name, err)
                           : tl_fail_errno(err, "cannot read %s", file);
}

static bool is_python_project(const char *folder)
{
    return has_entry(folder, "pyproject.toml") || has_entry(folder, ".venv");
}

static bool looks_like_project(const char *folder)
{
    return is_python_project(folder) || has_entry(folder, STREAM_FILE) || has_entry(folder, "nodes/");
}

// From the file's folder up to the current one. `project` stays the file's folder when none of them fits.
static bool search_upwards(char project[PATH_MAX], bool (*fits)(const char *folder))
{
    char here[PATH_MAX], folder[PATH_MAX];
    memcpy(folder, project, PATH_MAX);
    if (!getcwd(here, sizeof here))
        return false;
    while (!fits(folder) && within(folder, here) && strcmp(folder, here) != 0)
        tl_text_copy(folder, sizeof folder, dirname(folder));
    if (!fits(folder))
        return false;
    memcpy(project, folder, PATH_MAX);
    return true;
}

// A folder with stream.py is a project of its own, even with an __init__.py. Not so a package in src/, or one whose
// file imports from the package.
static bool is_part_of_larger_project(const struct location *location)
{
    char folder[PATH_MAX];
    memcpy(folder, location->project, PATH_MAX);
    if (!has_entry(folder, "__init__.py"))
        return false;
    while (has_entry(folder, "__init__.py") && strcmp(folder, "/") != 0)
        dirname(folder);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_add_text(&text, "\n");
    tl_read_file(location->file, &text, TL_MIB, NULL);
    return fnmatch("*/src", folder, 0) == 0 || strstr(tl_buffer_text(&text), "\nfrom .");
}

// `package.module`, or `module:function`, which only the project's Python can look for.
static bool is_module(const char *typed, const char *dir, const char *function)
{
    bool is_file = fnmatch("*.py", typed, 0) == 0 || fnmatch("*.mcap", typed, 0) == 0 || strpbrk(typed, "/- ") ||
                   access(typed, F_OK) == 0 || (dir && has_entry(dir, typed));
    return !is_file && (function || strchr(typed, '.'));
}

// Cuts `:FUNCTION` off `target`, unless the colon is a part of its path.
static const char *split_function(char *target)
{
    char *colon = strrchr(target, ':');
    if (!colon || strpbrk(colon, "/.") || access(target, F_OK) == 0)
        return NULL;
    *colon = '\0';
    return colon[1] ? colon + 1 : NULL;
}

static int locate(char *target, const char *dir, struct location *location, struct tl_error *err)
{
    location->function = split_function(target);
    const char *file = *target ? target : NULL;
    if (file && !dir && is_folder(file)) {
        dir = file;
        file = NULL;
    }
    if (file && is_module(file, dir, location->function)) {
        tl_text_copy(location->file, sizeof location->file, file);
        return resolve_folder(dir ? dir : ".", location->project, err);
    }
    if (file && !dir) {
        if (resolve_file(file, location, location->project, err) < 0)
            return -1;
        if (!is_part_of_larger_project(location) || !search_upwards(location->project, is_python_project))
            search_upwards(location->project, looks_like_project);
        return 0;
    }
    if (resolve_folder(dir ? dir : ".", location->project, err) < 0)
        return -1;
    char path[PATH_MAX], folder[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", location->project, file ? file : STREAM_FILE);
    bool is_as_typed = file && (*file == '/' || (access(path, F_OK) < 0 && access(file, F_OK) == 0));
    return resolve_file(is_as_typed ? file : path, location, folder, err);
}

static int set_text(json_t *recipe, const char *key, const char *text, struct tl_error *err)
{
    if (text && json_object_set_new(recipe, key, json_string(text)) < 0)
        return tl_fail(err, "%s is not valid UTF-8: rename it", text);
    return 0;
}

int tl_recipe_default_project(char project[PATH_MAX], struct tl_error *err)
{
    TL_AUTO_CLOSE int folder = tl_state_folder(project, err) < 0 ? -1 : tl_open_private_folder(project, true, err);
    return folder < 0 ? -1 : 0;
}

json_t *tl_recipe_environment(void)
{
    json_auto_t *list = json_array();
    for (char **entry = environ; *entry; entry++)
        if (json_array_append_new(list, tl_json_escape_bytes(*entry)) < 0)
            return NULL;
    return json_incref(list);
}

json_t *tl_recipe_in(const char *project, const char *file, const json_t *arguments, struct tl_error *err)
{
    json_t *settings = json_object_get(arguments, "set");
    json_auto_t *recipe = json_pack("{sososO*}", "settings", settings ? json_incref(settings) : json_array(),
                                    "environment", tl_recipe_environment(), "name", json_object_get(arguments, "name"));
    if (!recipe) {
        tl_fail(err, "out of memory");
        return NULL;
    }
    char launcher[PATH_MAX];
    const char *relative = within(file, project);
    if (tl_own_launcher(launcher, err) < 0 || set_text(recipe, "project", project, err) < 0 ||
        set_text(recipe, "file", relative ? relative : file, err) < 0 ||
        set_text(recipe, "launcher", launcher, err) < 0)
        return NULL;
    return json_incref(recipe);
}

// A bare name is left for the launcher to find on the PATH. Links are left too, as a venv's Python is one.
static int set_python(json_t *recipe, const char *typed, struct tl_error *err)
{
    char here[PATH_MAX];
    if (*typed == '/' || (!strchr(typed, '/') && !is_folder(typed)))
        return set_text(recipe, "python", typed, err);
    if (!getcwd(here, sizeof here))
        return tl_fail_errno(err, "cannot find %s", typed);
    TL_AUTO_BUFFER struct tl_buffer path = {0};
    tl_buffer_printf(&path, "%s/%s", here, typed);
    return set_text(recipe, "python", tl_buffer_text(&path), err);
}

json_t *tl_recipe_find(const struct tl_call *call, struct tl_error *err)
{
    const json_t *arguments = call->arguments;
    TL_AUTO_FREE char *target = strdup(tl_json_get_text(arguments, "file", ""));
    if (!target) {
        tl_fail(err, "out of memory");
        return NULL;
    }
    struct location location = {call->caller};
    if (locate(target, tl_json_get_text(arguments, "dir", NULL), &location, err) < 0)
        return NULL;
    json_auto_t *recipe = tl_recipe_in(location.project, location.file, arguments, err);
    if (!recipe || set_text(recipe, "function", location.function, err) < 0 ||
        set_python(recipe, tl_json_get_text(arguments, "python", ""), err) < 0)
        return NULL;
    return json_incref(recipe);
}
