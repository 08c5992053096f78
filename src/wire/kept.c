#include "wire/kept.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/paths.h"
#include "wire/channel.h"
#include "wire/json.h"

int tl_kept_path(char path[PATH_MAX], const char *name, struct tl_error *err)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, TL_KEPT_FOLDER "/%s.json", name);
    return tl_state_path(path, file, err);
}

static bool is_list_of_text(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_string_value(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

int tl_recipe_check(const json_t *recipe, struct tl_error *err)
{
    const char *project = NULL, *file = NULL, *launcher = NULL;
    json_t *settings = NULL, *environment = NULL;
    json_error_t fault;
    if (!recipe || json_unpack_ex((json_t *)recipe, &fault, 0, "{sssssssoso}", "project", &project, "file", &file,
                                  "launcher", &launcher, "settings", &settings, "environment", &environment) < 0)
        return tl_fail(err, "its recipe is incomplete: %s", recipe ? fault.text : "there is none");
    if (*project != '/' || !is_list_of_text(settings) || !is_list_of_text(environment))
        return tl_fail(err, "its recipe has a wrong project, settings or environment");
    return 0;
}

static json_t *damaged(const char *name, const char *reason)
{
    struct tl_error why;
    char path[PATH_MAX] = "";
    tl_kept_path(path, name, NULL);
    tl_fail(&why, "cannot use the kept file %s: %s", path, reason);
    return json_pack("{soso}", "name", tl_json_text(name), "damage", tl_json_text(why.message));
}

json_t *tl_kept_parse(const char *name, const char *text, size_t size)
{
    struct tl_error why;
    json_error_t fault;
    json_auto_t *kept = json_loadb(text, size, JSON_ALLOW_NUL, &fault);
    json_object_del(kept, "damage"); // that is for this function to say
    int64_t version = tl_json_get_int(kept, "version", 0);
    // Not Jansson's message: it quotes the file, which holds the environment.
    if (!kept)
        tl_fail(&why, "it is damaged: no valid JSON at line %d, column %d", fault.line, fault.column);
    else if (version > TL_KEPT_VERSION)
        tl_fail(&why, "it has format version %jd, from a newer Tatolab", (intmax_t)version);
    else if (version < 1)
        tl_fail(&why, "it is damaged: it has no format version");
    else if (tl_recipe_check(json_object_get(kept, "recipe"), &why) < 0)
        tl_fail(&why, "it is damaged: %s", why.message);
    else if (json_object_set_new(kept, "name", tl_json_text(name)) == 0)
        return json_incref(kept);
    else
        return NULL;
    return damaged(name, why.message);
}

static json_t *read_kept(const char *name)
{
    char path[PATH_MAX];
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (tl_kept_path(path, name, NULL) < 0 || tl_read_file(path, &text, 2 * TL_MESSAGE_MAX_SIZE, NULL) < 0)
        return damaged(name, strerror(errno));
    return tl_kept_parse(name, tl_buffer_text(&text), text.size);
}

// Temporary files and editors' backups are not kept streams.
static bool stream_of_file(const char *file, char name[TL_NAME_SIZE])
{
    char stem[TL_NAME_SIZE] = {0};
    const char *dot = strrchr(file, '.');
    if (!dot || dot == file || dot - file >= TL_NAME_SIZE || strcmp(dot, ".json") != 0)
        return false;
    memcpy(stem, file, (size_t)(dot - file));
    tl_name_cast(stem, name);
    return strcmp(stem, name) == 0;
}

static int insert_in_order(json_t *list, json_t *kept)
{
    size_t at = json_array_size(list);
    int64_t time = tl_json_get_int(kept, "kept_ms", INT64_MAX);
    while (at > 0 && tl_json_get_int(json_array_get(list, at - 1), "kept_ms", INT64_MAX) > time)
        at--;
    return json_array_insert_new(list, at, kept);
}

json_t *tl_kept_list(struct tl_error *err)
{
    char folder[PATH_MAX], name[TL_NAME_SIZE];
    if (tl_state_path(folder, TL_KEPT_FOLDER, err) < 0)
        return NULL;
    json_auto_t *list = json_array();
    DIR *listing = opendir(folder);
    bool failed = !list || (!listing && errno != ENOENT);
    for (struct dirent *entry; listing && !failed && (entry = readdir(listing));)
        failed = stream_of_file(entry->d_name, name) && insert_in_order(list, read_kept(name)) < 0;
    if (failed)
        tl_fail_errno(err, "cannot list the kept streams in %s", folder);
    if (listing)
        closedir(listing);
    return failed ? NULL : json_incref(list);
}

const char *tl_kept_project(const json_t *kept)
{
    return tl_json_get_text(json_object_get(kept, "recipe"), "project", NULL);
}
