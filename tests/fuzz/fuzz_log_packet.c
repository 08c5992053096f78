// What a node writes to its log socket. Whatever it is, the log gets one valid record, with no secret in its message.
#include "runtime/supervise/stream.h"
#include "support/fuzz.h"
#include "wire/json.h"

// All digits, so that numbers can hold it too.
#define SECRET "5516"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tl_runtime runtime = {.id = "R"};
    static struct tl_node_page page;
    static const struct tl_plan_node spec = {.id = "P", .name = "meter", .type = "nodes.meter:Meter"};
    struct tl_journal journal = {.runtime = &runtime, .sink.stream = "porch"};
    tl_secrets_add(&journal.secrets, SECRET, strlen(SECRET));
    struct tl_stream stream = {.runtime = &runtime, .journal = &journal};
    tl_node_log_packet(&(struct tl_node){.runtime = &runtime, .stream = &stream, .spec = &spec, .page = &page}, data,
                       size);

    const struct tl_buffer *line = &journal.queue;
    REQUIRE(line->size && memchr(line->data, '\n', line->size) == line->data + line->size - 1);
    json_decref(require_json(line));
    json_auto_t *record = tl_log_record_parse(line->data, line->size - 1);
    REQUIRE(strcmp(tl_json_get_text(record, "node", ""), "meter") == 0);
    REQUIRE(tl_level_from_name(tl_json_get_text(record, "level", "")) >= 0);
    REQUIRE(json_is_object(json_object_get(record, "attrs")) &&
            !strstr(tl_json_get_text(record, "message", ""), SECRET));
    tl_buffer_free(&journal.queue);
    tl_secrets_free(&journal.secrets);
    return 0;
}
