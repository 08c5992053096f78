// One log while it is written: a stream's load, or the runtime's own.
//
// Records gather in a bounded queue on the loop, and a pool thread writes them a batch at a time. A slow disk thus
// holds up only its own log. What the queue or the disk cannot take is counted, and the count is logged.
#pragma once

#include "base/secrets.h"
#include "runtime/log/log_sink.h"
#include "runtime/runtime.h"
#include "wire/log_record.h"

struct tl_journal {
    struct tl_journal *next;
    struct tl_runtime *runtime;
    struct tl_secrets secrets;
    struct tl_client *follower; // the command that the stream is attached to, or NULL
    bool echoes;                // to stderr

    struct tl_buffer queue;
    struct tl_buffer for_follower;
    uint64_t lost;
    uint64_t unreported;
    uint64_t unsent; // records that the follower was too slow for
    // The node that wrote most of the bytes, if one did, by Boyer and Moore's vote.
    char loudest[TL_NAME_SIZE];
    uint64_t loudest_lead;
    char *write_error; // why the last write failed

    uint64_t batches_begun, batches_done;
    bool is_awaited;
    bool is_closed;

    // The pool thread's while a batch is under way.
    struct tl_log_sink sink;
    struct tl_buffer batch;
    size_t written;
    uint64_t reported;
    struct tl_error *failure;
    uv_work_t work;
};

// A stream's log in `project`, or with a NULL `stream` the runtime's own in that folder. Borrows `secrets` for the
// call. NULL when out of memory; every call below accepts that.
struct tl_journal *tl_journal_open(struct tl_runtime *runtime, const char *folder, const char *stream,
                                   const struct tl_secrets *secrets);
// It frees itself once all is on disk.
void tl_journal_close(struct tl_journal *journal);

// Fills in the runtime and the stream, and the time if there is none.
void tl_journal_add(struct tl_journal *journal, struct tl_log_record record);
// The runtime's own words.
void tl_journal_log(struct tl_journal *journal, enum tl_level level, const char *format, ...) TL_PRINTF(3, 4);

// Stands for all that was added so far.
uint64_t tl_journal_mark(const struct tl_journal *journal);
// Whether that has been written, or counted as lost. If not, the next write marks the runtime dirty.
bool tl_journal_has_reached(struct tl_journal *journal, uint64_t mark);

// Sends on what each journal has gathered. Once in every turn of the loop.
void tl_journals_flush(struct tl_runtime *runtime);
