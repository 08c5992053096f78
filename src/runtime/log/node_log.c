// All that is logged under a node's name.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/heap.h"
#include "runtime/control/vitals.h"
#include "runtime/log/printed_level.h"
#include "wire/bag.h"

static void add(const struct tl_node *node, struct tl_log_record record)
{
    record.node = node->spec->name;
    record.node_id = node->spec->id;
    tl_journal_add(node->stream->journal, record);
}

// The module of `nodes.meter:Meter`.
static const char *module_of(const struct tl_node *node, char module[TL_LOG_MAX_TARGET + 1])
{
    tl_text_copy(module, TL_LOG_MAX_TARGET + 1, node->spec->type);
    *strchrnul(module, ':') = '\0';
    return module;
}

static void name_replica(const struct tl_node *node, struct tl_buffer *text)
{
    if (node->dispatcher)
        tl_buffer_printf(text, "replica %zu: ", node->replica_number);
}

void tl_node_log(const struct tl_node *node, enum tl_level level, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = tl_vasprintf(&text, format, arguments);
    va_end(arguments);
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    name_replica(node, &line);
    if (size < 0)
        return;
    tl_buffer_add(&line, text, (size_t)size);
    add(node, (struct tl_log_record){.level = level, .message = tl_buffer_text(&line), .message_size = line.size});
    free(text);
}

void tl_node_log_failure(const struct tl_node *node, const char *trace)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    name_replica(node, &text);
    tl_buffer_printf(&text, "failed: %s", node->error_reason ? node->error_reason : "out of memory");
    if (node->same_failures > 1)
        tl_buffer_printf(&text, " (%ju times in a row)", (uintmax_t)node->same_failures);
    else if (trace)
        tl_buffer_printf(&text, "\n%s", trace);
    add(node, (struct tl_log_record){.from_python = trace && node->spec->is_python,
                                     .level = TL_ERROR,
                                     .message = tl_buffer_text(&text),
                                     .message_size = text.size});
}

void tl_node_log_line(void *node, int fd, const char *text, size_t size)
{
    struct tl_node *self = node;
    bool is_stated = false, is_stdout = (fd & ~TL_LINE_IS_PROGRESS) == STDOUT_FILENO;
    char module[TL_LOG_MAX_TARGET + 1];
    struct tl_log_record record = {.from_python = self->spec->is_python,
                                   .level = fd == STDERR_FILENO ? tl_printed_level(text, size, &is_stated) : TL_INFO,
                                   .message = text,
                                   .message_size = size,
                                   .target = module_of(self, module),
                                   .channel = is_stdout ? "fd1" : "fd2"};
    add(self, record);
    if (is_stated)
        tl_vitals_on_record(self, &record);
}

void tl_node_log_losses(struct tl_node *node)
{
    uint64_t lost = tl_load(&node->page->log_records_lost, relaxed);
    if (lost <= node->log_losses_seen)
        return;
    uint64_t count = lost - node->log_losses_seen;
    node->log_losses_seen = lost;
    if (node->stream->journal)
        node->stream->journal->lost += count;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%ju log records were lost: they came faster than the runtime took them", (uintmax_t)count);
    json_auto_t *attrs = json_pack("{sI}", "records_lost", (json_int_t)count);
    add(node, (struct tl_log_record){
                  .level = TL_WARN, .message = tl_buffer_text(&text), .message_size = text.size, .attrs = attrs});
}

void tl_node_log_packet(void *node, const void *data, size_t size)
{
    struct tl_node *self = node;
    struct tl_log_packet header = {0};
    memcpy(&header, data, TL_MIN(size, sizeof header));
    size_t attrs_at = sizeof header + header.target_size + header.message_size;
    if (attrs_at > size || header.target_size > TL_LOG_MAX_TARGET || header.level > TL_ERROR) {
        tl_node_log(self, TL_WARN, "it wrote something to descriptor %d that is no log record", TL_LOG_FD);
        return;
    }
    const char *bytes = data;
    char target[TL_LOG_MAX_TARGET + 1] = {0};
    memcpy(target, bytes + sizeof header, header.target_size);
    struct tl_bag packed = {.data = (unsigned char *)bytes + attrs_at, .size = size - attrs_at};
    json_auto_t *attrs = packed.size ? tl_bag_to_json(&packed) : NULL;
    if (packed.size && !attrs)
        attrs = json_pack("{ss}", "$left_out", "the attributes were no map with text keys");

    struct tl_log_record record = {.wall_ns = tl_to_wall_ns(header.time_ns),
                                   .from_python = self->spec->is_python && !header.from_library,
                                   .level = (enum tl_level)header.level,
                                   .message = bytes + sizeof header + header.target_size,
                                   .message_size = header.message_size,
                                   .target = target[0] ? target : module_of(self, target),
                                   .attrs = attrs};
    add(self, record);
    tl_vitals_on_record(self, &record);
    tl_node_log_losses(self);
}
