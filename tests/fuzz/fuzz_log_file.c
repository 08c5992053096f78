// A log file's name, and its lines: the same whether it is read at once, as it grows, or from its end.
#include <stdio.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "client/inspect/log_lines.h"
#include "support/fuzz.h"
#include "wire/log_files.h"

static void check_name(const char *name)
{
    struct tl_log_file file, last;
    char last_name[2 * TL_LOG_NAME_SIZE];
    if (!tl_log_file_parse(name, &file))
        return;
    REQUIRE(strcmp(file.file, name) == 0 && strncmp(file.log, name, strlen(file.log)) == 0);
    REQUIRE(*file.stream && strstr(file.log, file.stream));
    // Every part of a load belongs with its last.
    snprintf(last_name, sizeof last_name, "%s.jsonl", file.log);
    REQUIRE(tl_log_file_parse(last_name, &last) && last.part == TL_LOG_LAST_PART && last.loaded_ms == file.loaded_ms);
    REQUIRE(strcmp(last.log, file.log) == 0 && strcmp(last.stream, file.stream) == 0);
    REQUIRE((file.part == TL_LOG_LAST_PART) == (strcmp(last_name, name) == 0));
}

static int append(void *list, const char *line, size_t size, bool is_whole, struct tl_error *err)
{
    (void)is_whole, (void)err;
    REQUIRE(size && !memchr(line, '\n', size) && line[size - 1] != '\r');
    return json_array_append_new(list, json_stringn_nocheck(line, size));
}

static json_t *read_in_steps(struct tl_log_lines *lines, off_t size, off_t step)
{
    struct tl_line_visitor visitor = {append, json_array()};
    lines->offset = 0;
    while (lines->offset < size)
        REQUIRE(tl_log_lines_read(lines, TL_MIN(lines->offset + step, size), -1, visitor, NULL) == 0);
    REQUIRE(tl_log_lines_flush(lines, visitor, NULL) == 0);
    return visitor.user;
}

static void check_lines(const uint8_t *data, size_t size)
{
    struct tl_log_lines lines = {.fd = memfd_create("log", 0)};
    REQUIRE(tl_write_all(lines.fd, data, size) == 0);
    json_auto_t *at_once = read_in_steps(&lines, (off_t)size, (off_t)size);
    json_auto_t *in_steps = read_in_steps(&lines, (off_t)size, (off_t)(size / 7 + 1));
    json_auto_t *backwards = json_array();
    REQUIRE(tl_log_lines_read_back(&lines, (off_t)size, -1, (struct tl_line_visitor){append, backwards}, NULL) == 0);

    size_t count = json_array_size(at_once);
    REQUIRE(json_equal(at_once, in_steps) && json_array_size(backwards) == count && lines.offset == 0);
    for (size_t i = 0; i < count; i++)
        REQUIRE(json_equal(json_array_get(at_once, i), json_array_get(backwards, count - 1 - i)));
    tl_log_lines_close(&lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    TL_AUTO_FREE char *name = copy_text(data, size);
    check_name(name);
    check_lines(data, size);
    return 0;
}
