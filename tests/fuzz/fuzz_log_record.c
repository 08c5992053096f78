// A line of a log file: parsed, shown to a person, and written again.
#include "cli/render/log_format.h"
#include "cli/render/output.h"
#include "support/fuzz.h"
#include "wire/json.h"
#include "wire/log_record.h"

static void check_text_form(const json_t *record, bool with_date)
{
    struct tl_buffer *out = tl_out();
    tl_print_record_text(record, with_date);
    require_printable(out->data, out->size);
    REQUIRE(out->size && out->data[out->size - 1] == '\n');
    // Further lines are indented, so that no record can pose as two.
    for (size_t i = 0; i + 1 < out->size; i++)
        REQUIRE(out->data[i] != '\n' || out->data[i + 1] == ' ');
    tl_buffer_free(out);
}

static void check_written(struct tl_log_record record)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    record.runtime_id = "R";
    record.stream = "porch";
    tl_log_record_add(&line, &record);
    REQUIRE(memchr(line.data, '\n', line.size) == line.data + line.size - 1);
    json_auto_t *parsed = tl_log_record_parse(line.data, line.size - 1);
    json_auto_t *message = tl_json_text_n(record.message, record.message_size);
    REQUIRE(json_equal(json_object_get(parsed, "message"), message));
    REQUIRE(tl_json_get_int(parsed, "host_ts", 1) == record.wall_ns);
    REQUIRE(!record.attrs || json_equal(json_object_get(parsed, "attrs"), record.attrs));
    check_text_form(parsed, false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("NO_COLOR", "1", 0);
    TL_AUTO_FREE char *text = copy_text(data, size);
    check_written((struct tl_log_record){.message = (const char *)data, .message_size = size, .node = text});

    json_auto_t *record = tl_log_record_parse((const char *)data, size);
    if (!record)
        return 0;
    const json_t *message = json_object_get(record, "message");
    REQUIRE(json_string_value(message));
    require_round_trip(record);
    check_text_form(record, true);
    check_written((struct tl_log_record){.wall_ns = tl_json_get_int(record, "host_ts", 0),
                                         .message = json_string_value(message),
                                         .message_size = json_string_length(message),
                                         .attrs = json_object_get(record, "attrs")});
    return 0;
}
