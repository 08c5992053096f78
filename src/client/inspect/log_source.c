#include "client/inspect/log_source.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "base/text.h"
#include "wire/kept.h"

static bool has_logs(const char *folder, const char *stream)
{
    TL_AUTO_LOG_FILES struct tl_log_files files = {0};
    return tl_log_files_list(folder, stream, &files, NULL) == 0 && files.count;
}

// The streams that have logs in the current folder.
static const char *local_streams(const struct tl_log_files *files, struct tl_choices *choices)
{
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < files->count; i++) {
        if (!json_object_get(seen, files->items[i].stream))
            tl_choices_add(choices, files->items[i].stream);
        json_object_set_new_nocheck(seen, files->items[i].stream, json_true());
    }
    return tl_choices_text(choices);
}

static bool find_among_kept(struct tl_log_source *source)
{
    json_auto_t *stored = tl_kept_list(NULL);
    for (size_t i = 0; i < json_array_size(stored); i++) {
        const json_t *kept = json_array_get(stored, i);
        if (tl_kept_project(kept) && strcmp(tl_json_get_text(kept, "name", ""), source->stream) == 0) {
            snprintf(source->folder, sizeof source->folder, "%s/" TL_LOG_FOLDER, tl_kept_project(kept));
            return true;
        }
    }
    return false;
}

static int find_stream(const struct tl_call *call, struct tl_log_source *source, struct tl_error *err)
{
    json_auto_t *reply = NULL;
    int status = tl_call_ask(call, json_pack("{ssss}", "op", "log_folder", "stream", source->stream), &reply, err);
    if (status == 0) {
        tl_text_copy(source->folder, sizeof source->folder, tl_json_get_text(reply, "folder", ""));
        tl_text_copy(source->current, sizeof source->current, tl_json_get_text(reply, "log", ""));
        tl_text_copy(source->stream, sizeof source->stream, tl_json_get_text(reply, "stream", ""));
        source->is_in_runtime = true;
    }
    if (status == 0 || status == TL_CANCELLED)
        return status;
    if (has_logs(source->folder, source->stream) || find_among_kept(source)) {
        if (status == -1)
            tl_call_note(call, "reading %s, since %s", source->folder, err->message);
        return 0;
    }

    TL_AUTO_LOG_FILES struct tl_log_files files = {0};
    struct tl_choices choices = {.typed = source->stream};
    tl_log_files_list(source->folder, NULL, &files, NULL);
    return tl_fail(
        err,
        "found no log of %s: %s. A stream that has ended is read from its project folder; this folder has logs of: %s",
        source->stream, status == TL_NO_RUNTIME ? "no runtime is running" : err->message,
        local_streams(&files, &choices));
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int find_name(const char *name, struct tl_log_source *source, struct tl_error *err)
{
    TL_AUTO_LOG_FILES struct tl_log_files files = {0};
    char stream[TL_NAME_SIZE];
    tl_name_cast(name, stream);
    bool may_be_name = !strchr(name, '/');
    if (may_be_name && tl_log_files_list(source->folder, NULL, &files, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        const struct tl_log_file *file = &files.items[i];
        if (strcmp(file->log, name) == 0)
            memcpy(source->log, file->log, sizeof source->log);
        else if (strcmp(file->file, name) == 0)
            snprintf(source->file, sizeof source->file, "%s/%s", TL_LOG_FOLDER, name);
        else if (strcmp(file->stream, stream) == 0)
            memcpy(source->stream, stream, sizeof stream);
        else
            continue;
        return 0;
    }
    if (is_file(name)) {
        tl_text_copy(source->file, sizeof source->file, name);
        return 0;
    }
    struct tl_choices choices = {.typed = stream};
    if (!may_be_name)
        return tl_fail(err, "%.1000s is not a file. `tatolab logs --list`, in a project folder, names its logs", name);
    return tl_fail(err,
                   "there is no log or file named %.200s here. This folder has logs of: %s. See `tatolab logs --list`, "
                   "or use --stream for a stream that runs",
                   name, local_streams(&files, &choices));
}

int tl_log_source_find(const struct tl_call *call, struct tl_log_source *source, struct tl_error *err)
{
    *source = (struct tl_log_source){.folder = TL_LOG_FOLDER};
    if (tl_call_name(call, "stream", source->stream))
        return find_stream(call, source, err);
    return find_name(tl_call_text(call, "name"), source, err);
}

static int list_once(const struct tl_log_source *source, struct tl_log_files *files, struct tl_error *err)
{
    tl_log_files_free(files);
    if (tl_log_files_list(source->folder, *source->stream ? source->stream : NULL, files, err) < 0)
        return -1;
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!*source->log || strcmp(files->items[i].log, source->log) == 0)
            files->items[kept++] = files->items[i];
    files->count = kept;
    return 0;
}

static bool are_same(const struct tl_log_files *a, const struct tl_log_files *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].inode != b->items[i].inode || a->items[i].part != b->items[i].part)
            return false;
    return a->count == b->count;
}

// A file that is renamed while its folder is read may be listed twice or not at all.
int tl_log_source_list(const struct tl_log_source *source, struct tl_log_files *files, struct tl_error *err)
{
    TL_AUTO_LOG_FILES struct tl_log_files before = {0};
    do {
        if (list_once(source, &before, err) < 0 || list_once(source, files, err) < 0)
            return -1;
    } while (!are_same(&before, files));
    return 0;
}

json_t *tl_log_catalogue(struct tl_error *err)
{
    TL_AUTO_LOG_FILES struct tl_log_files files = {0};
    if (tl_log_files_list(TL_LOG_FOLDER, NULL, &files, err) < 0)
        return NULL;
    json_auto_t *logs = json_array();
    bool failed = false;
    for (size_t i = files.count, bytes = 0; i-- > 0;) {
        const struct tl_log_file *file = &files.items[i];
        bytes += file->size;
        if (i > 0 && strcmp(files.items[i - 1].log, file->log) == 0)
            continue;
        json_t *row = json_pack("{sososIsI}", "name", tl_json_text(file->log), "stream", tl_json_text(file->stream),
                                "loaded_ms", (json_int_t)file->loaded_ms, "bytes", (json_int_t)bytes);
        failed |= json_array_append_new(logs, row) < 0;
        bytes = 0;
    }
    json_t *catalogue = failed ? NULL : json_pack("{sO}", "logs", logs);
    if (!catalogue)
        tl_fail(err, "out of memory for the list of logs");
    return catalogue;
}
