#include "runtime/log/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/control/client.h"
#include "wire/json.h"
#include "wire/secrets_json.h"

#define LONGEST_QUEUE (8 * TL_MIB)
#define LISTENER_BACKLOG (4 * TL_MIB)

struct tl_journal *tl_journal_open(struct tl_runtime *runtime, const char *folder, const char *stream,
                                   const struct tl_secrets *secrets)
{
    struct tl_journal *journal = tl_calloc(1, sizeof *journal);
    if (!journal || !(journal->sink.folder = tl_strdup(folder))) {
        free(journal);
        return NULL;
    }
    struct tl_log_sink *sink = &journal->sink;
    sink->fd = -1;
    sink->rotate_at = stream ? 100 * TL_MIB : 10 * TL_MIB;
    sink->keep_at_most = TL_GIB;
    if (stream) {
        int64_t now_ms = tl_to_wall_ns(tl_now_ns()) / TL_MILLISECOND;
        runtime->last_load_ms = TL_MAX(now_ms, runtime->last_load_ms + 1);
        tl_text_copy(sink->stream, sizeof sink->stream, stream);
        snprintf(sink->name, sizeof sink->name, "%s-%s-%jd", runtime->id, stream, (intmax_t)runtime->last_load_ms);
    }
    journal->runtime = runtime;
    tl_secrets_add_all(&journal->secrets, secrets);
    journal->work.data = journal;
    journal->next = runtime->journals;
    runtime->journals = journal;
    return journal;
}

static void add_plain_line(struct tl_buffer *out, const struct tl_log_record *record)
{
    char when[32];
    struct tm local;
    strftime(when, sizeof when, "%F %T", localtime_r(&(time_t){record->wall_ns / TL_SECOND}, &local));
    tl_buffer_printf(out, "%s %-5s ", when, tl_level_names[record->level]);
    tl_text_add_printable(out, record->message, record->message_size, "\n    ");
    tl_buffer_add_text(out, "\n");
}

static void format(const struct tl_journal *journal, struct tl_log_record record, struct tl_buffer *out)
{
    TL_AUTO_BUFFER struct tl_buffer message = {0};
    tl_secrets_hide(&journal->secrets, record.message, record.message_size, TL_TEXT_ANY, &message);
    json_auto_t *attrs = record.attrs ? tl_secrets_hide_json(&journal->secrets, record.attrs) : NULL;
    record.message = tl_buffer_text(&message);
    record.message_size = message.size;
    record.attrs = attrs;
    record.runtime_id = journal->runtime->id;
    record.stream = journal->sink.stream;
    record.wall_ns = record.wall_ns ? record.wall_ns : tl_to_wall_ns(tl_now_ns());
    record.target = record.target ? record.target : "tatolab.runtime";
    if (record.stream[0])
        tl_log_record_add(out, &record);
    else
        add_plain_line(out, &record);
}

static void add_loss_notice(const struct tl_journal *journal, uint64_t count, const char *fate, struct tl_buffer *out)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%ju log records were %s", (uintmax_t)count, fate);
    json_auto_t *attrs = json_pack("{sI}", "records_lost", (json_int_t)count);
    format(journal,
           (struct tl_log_record){
               .level = TL_WARN, .message = tl_buffer_text(&text), .message_size = text.size, .attrs = attrs},
           out);
}

// Whole or not at all.
static bool add_line(struct tl_buffer *to, const struct tl_buffer *line)
{
    tl_buffer_add(to, line->data, line->size);
    bool is_added = line->size && !to->failed;
    to->failed = false;
    return is_added;
}

static void vote(struct tl_journal *journal, const char *node, uint64_t bytes)
{
    if (strcmp(node, journal->loudest) == 0) {
        journal->loudest_lead += bytes;
    } else if (bytes <= journal->loudest_lead) {
        journal->loudest_lead -= bytes;
    } else {
        journal->loudest_lead = bytes - journal->loudest_lead;
        tl_text_copy(journal->loudest, sizeof journal->loudest, node);
    }
}

void tl_journal_add(struct tl_journal *journal, struct tl_log_record record)
{
    if (!journal)
        return;
    const struct tl_client *follower = journal->follower;
    // A flood must not crowd out the runtime's word of why a node died.
    bool is_the_runtimes = !record.target;
    bool for_disk = journal->queue.size < LONGEST_QUEUE + (is_the_runtimes ? TL_MIB : 0);
    bool for_follower = follower && follower->peer.channel.backlog + journal->for_follower.size < LISTENER_BACKLOG;
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    if (for_disk || for_follower)
        format(journal, record, &line);
    vote(journal, record.node ? record.node : "", line.size);
    if (!for_disk || line.failed || !add_line(&journal->queue, &line)) {
        journal->lost++;
        journal->unreported++;
    }
    if (follower && (!for_follower || line.failed || !add_line(&journal->for_follower, &line)))
        journal->unsent++;
}

void tl_journal_log(struct tl_journal *journal, enum tl_level level, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = tl_vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return;
    tl_journal_add(journal, (struct tl_log_record){.level = level, .message = text, .message_size = (size_t)size});
    free(text);
}

static void write_batch(uv_work_t *work)
{
    struct tl_journal *journal = work->data;
    if (journal->echoes)
        tl_write_all(STDERR_FILENO, journal->batch.data, journal->batch.size);
    journal->written = tl_log_sink_write(&journal->sink, journal->batch.data, journal->batch.size, journal->failure);
}

static void count_unwritten(struct tl_journal *journal)
{
    uint64_t lines = 0;
    for (size_t at = journal->written; at < journal->batch.size; at++)
        lines += journal->batch.data[at] == '\n';
    // The notice of earlier losses is the batch's last line, so it failed too.
    lines -= journal->reported > 0;
    journal->lost += lines;
    journal->unreported += lines + journal->reported;

    bool is_news = !journal->write_error;
    free(journal->write_error);
    journal->write_error = tl_strdup(journal->failure->message);
    if (!is_news || !journal->write_error || journal == journal->runtime->own_log)
        return;
    tl_journal_log(journal, TL_WARN, "log records are being lost: %s", journal->write_error);
    tl_journal_log(journal->runtime->own_log, TL_WARN, "%s is losing log records: %s", journal->sink.stream,
                   journal->write_error);
}

static void tell_of_deletion(struct tl_journal *journal)
{
    bool is_flood = journal->loudest[0] && journal->loudest_lead > journal->sink.rotate_at / 2;
    tl_journal_log(journal, TL_WARN,
                   "the oldest %ju MiB of this stream's logs were deleted, with any errors in them, to keep within %ju "
                   "MiB%s%s",
                   (uintmax_t)((journal->sink.deleted_bytes + TL_MIB - 1) / TL_MIB),
                   (uintmax_t)(journal->sink.keep_at_most / TL_MIB), is_flood ? ". Most records come from " : "",
                   is_flood ? journal->loudest : "");
    journal->sink.deleted_bytes = 0;
}

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct tl_journal *journal = work->data;
    if (journal->written < journal->batch.size) {
        count_unwritten(journal);
    } else {
        free(journal->write_error);
        journal->write_error = NULL;
    }
    if (journal->sink.deleted_bytes)
        tell_of_deletion(journal);
    tl_buffer_free(&journal->batch);
    free(journal->failure);
    journal->batches_done++;
    if (journal->is_awaited)
        tl_runtime_mark_dirty(journal->runtime);
    journal->is_awaited = false;
}

// While the disk fails, a notice of losses only rides along with other records. Alone it would be tried for ever.
static bool has_batch(const struct tl_journal *journal)
{
    return journal->queue.size || (journal->unreported && !journal->write_error);
}

static void begin_batch(struct tl_journal *journal)
{
    journal->failure = tl_calloc(1, sizeof *journal->failure);
    if (!journal->failure)
        return;
    journal->reported = journal->unreported;
    journal->unreported = 0;
    if (journal->reported) {
        struct tl_error fate;
        tl_fail(&fate, "lost: %s",
                journal->write_error ? journal->write_error : "they came faster than the disk took them");
        add_loss_notice(journal, journal->reported, fate.message, &journal->queue);
    }
    journal->batch = journal->queue;
    journal->queue = (struct tl_buffer){0};
    journal->batches_begun++;
    uv_queue_work(&journal->runtime->loop, &journal->work, write_batch, on_written);
}

static void tell_follower(struct tl_journal *journal)
{
    struct tl_buffer *lines = &journal->for_follower;
    if (journal->follower && journal->unsent &&
        (journal->is_closed || journal->follower->peer.channel.backlog < LISTENER_BACKLOG / 2)) {
        add_loss_notice(journal, journal->unsent, "not shown here, as they came too fast", lines);
        journal->unsent = 0;
    }
    if (journal->follower && lines->size)
        tl_client_tell(journal->follower,
                       json_pack("{ssso}", "event", "log", "lines", json_stringn_nocheck(lines->data, lines->size)));
    tl_buffer_free(lines);
}

void tl_journal_close(struct tl_journal *journal)
{
    if (!journal)
        return;
    journal->is_closed = true;
    tell_follower(journal);
    journal->follower = NULL;
}

uint64_t tl_journal_mark(const struct tl_journal *journal)
{
    return journal ? journal->batches_begun + has_batch(journal) : 0;
}

bool tl_journal_has_reached(struct tl_journal *journal, uint64_t mark)
{
    if (!journal || journal->batches_done >= mark)
        return true;
    journal->is_awaited = true;
    return false;
}

static void free_journal(struct tl_journal *journal)
{
    TL_REMOVE(journal->runtime->journals, journal);
    tl_close(&journal->sink.fd);
    free(journal->sink.folder);
    free(journal->write_error);
    tl_buffer_free(&journal->queue);
    tl_secrets_free(&journal->secrets);
    free(journal);
}

void tl_journals_flush(struct tl_runtime *runtime)
{
    for (struct tl_journal *journal = runtime->journals, *next; journal; journal = next) {
        next = journal->next;
        tell_follower(journal);
        if (journal->batches_begun == journal->batches_done && has_batch(journal))
            begin_batch(journal);
        if (journal->is_closed && journal->batches_done == tl_journal_mark(journal))
            free_journal(journal);
    }
}
