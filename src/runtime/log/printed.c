// A bar is text that is drawn over again, after `\r` or a movement of the cursor. This keeps each row's latest state as
// a terminal would, and logs those that changed from time to time, and when the bar ends. Taking `\r` for a line break
// would flood the log, and so would thinning only within a line, since nested bars print `\n` and then move back up.
//
// The timer runs only while a state waits to be shown, so a bar that stands still wakes nothing.
#include "runtime/log/printed.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <tatolab/clock.h>

#include "base/heap.h"
#include "base/util.h"

#define LONGEST_LINE (16 * TL_KIB)
// A taller display loses nothing, but is not thinned.
#define ROWS 32
// The pause between two showings is a tenth of the bar's age, within these.
#define SHORTEST_PAUSE_NS TL_SECOND
#define LONGEST_PAUSE_NS (10 * TL_SECOND)
// For the rest of a state that is written in parts.
#define SETTLE_NS (100 * TL_MILLISECOND)
#define ESCAPE '\033'

struct row {
    int64_t number;
    struct tl_buffer state;
    bool is_unshown;
};

struct tl_bars {
    uv_timer_t timer;
    int64_t began_ns;
    struct row rows[ROWS];  // by number, as a ring
    int64_t cursor, bottom; // the cursor's row, and the lowest that it has been on
    bool moves_up;          // so a line break does not end a bar
    bool returns_first;     // as in "\r50%", and not "50%\r"
    bool is_returned;       // `\r` or the like has come since the last line break
    bool is_wiped;          // blanks were the last thing drawn
};

// What ends a run of text.
struct ending {
    enum {
        UNENDED,
        LINE_BREAK,
        MOVEMENT
    } kind;
    size_t size;
    int rows; // down
};

// The size of the control sequence at `at`, or 0.
static size_t sequence_size(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != ESCAPE || at[1] != '[')
        return 0;
    const char *last = at + 2;
    while (last < end && *last >= ' ' && *last < '@')
        last++;
    return last < end && *last >= '@' && *last <= '~' ? (size_t)(last + 1 - at) : 0;
}

size_t tl_printed_strip(const char *text, size_t size, char *to)
{
    size_t kept = 0;
    for (const char *at = text, *end = text + size; at < end;) {
        size_t skipped = *at == '\b' ? 1 : sequence_size(at, end);
        if (!skipped)
            to[kept++] = *at++;
        at += skipped;
    }
    return kept;
}

static struct ending ending_at(const char *at, const char *end)
{
    if (*at == '\n')
        return (struct ending){LINE_BREAK, 1, 1};
    if (*at == '\r' && at + 1 < end) // only the next byte tells it from half of a `\r\n`
        return at[1] == '\n' ? (struct ending){LINE_BREAK, 2, 1} : (struct ending){MOVEMENT, 1, 0};
    size_t size = sequence_size(at, end);
    if (!size || !strchr("ABEFG", at[size - 1]))
        return (struct ending){UNENDED};
    long count = strtol(at + 2, NULL, 10);
    int direction = at[size - 1] == 'G' ? 0 : strchr("AF", at[size - 1]) ? -1 : 1;
    return (struct ending){MOVEMENT, size, direction * (int)TL_MIN(TL_MAX(count, 1L), 1000L)};
}

static void show_row(struct tl_printed *printed, struct row *row)
{
    if (row->is_unshown)
        printed->hooks->on_line(printed->owner, tl_buffer_text(&row->state), row->state.size, true);
    row->is_unshown = false;
}

static void show_rows(struct tl_printed *printed)
{
    for (int64_t i = 1; i <= ROWS; i++)
        show_row(printed, &printed->bars->rows[(uint64_t)(printed->bars->bottom + i) % ROWS]);
}

static void show_progress(struct tl_printed *printed)
{
    int64_t now = tl_now_ns(), pause_ns = (now - printed->bars->began_ns) / 10;
    printed->progress_due_ns = now + TL_MIN(TL_MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    show_rows(printed);
}

static void free_bars(uv_handle_t *timer)
{
    free(timer); // their first member
}

static void end_bars(struct tl_printed *printed)
{
    if (!printed->bars)
        return;
    show_rows(printed);
    for (size_t i = 0; i < ROWS; i++)
        tl_buffer_free(&printed->bars->rows[i].state);
    uv_close((uv_handle_t *)&printed->bars->timer, free_bars);
    printed->bars = NULL;
}

static bool begin_bars(struct tl_printed *printed, bool returns_first)
{
    if (!printed->bars && (printed->bars = tl_calloc(1, sizeof *printed->bars))) {
        uv_timer_init(printed->loop, &printed->bars->timer);
        printed->bars->timer.data = printed;
        printed->bars->began_ns = tl_now_ns();
        printed->bars->returns_first = returns_first;
    }
    return printed->bars;
}

static struct row *cursor_row(struct tl_printed *printed)
{
    struct tl_bars *bars = printed->bars;
    struct row *row = &bars->rows[(uint64_t)bars->cursor % ROWS];
    if (row->number != bars->cursor) {
        show_row(printed, row);
        tl_buffer_clear(&row->state);
        row->number = bars->cursor;
    }
    return row;
}

// Fills `state` with what a terminal would show of `text`. Returns whether that was only blanks, and not nothing.
static bool read_state(const char *text, size_t size, struct tl_buffer *state)
{
    char *room = size ? tl_buffer_reserve(state, size) : NULL;
    if (!room)
        return false;
    size_t drawn = tl_printed_strip(text, size, room), kept = drawn;
    while (kept && (room[kept - 1] == ' ' || room[kept - 1] == '\r'))
        kept--;
    tl_buffer_resize(state, kept);
    return drawn && !kept;
}

static void draw(struct tl_printed *printed, const struct tl_buffer *state)
{
    struct row *row = cursor_row(printed);
    if (!state->size || (state->size == row->state.size && memcmp(state->data, row->state.data, state->size) == 0))
        return;
    tl_buffer_clear(&row->state);
    tl_buffer_add(&row->state, state->data, state->size);
    row->is_unshown = true;
}

// Whether two states are of one bar, going by their first word.
static bool are_alike(const char *one, const char *other)
{
    while (*one && !isalpha((unsigned char)*one))
        one++;
    while (*other && !isalpha((unsigned char)*other))
        other++;
    for (; isalpha((unsigned char)*one) && *one == *other; one++)
        other++;
    return !isalpha((unsigned char)*one) && !isalpha((unsigned char)*other);
}

// Whether text that a line break ends belongs to a bar. If it replaces another's last state, that is shown first.
static bool ends_as_progress(struct tl_printed *printed, const struct tl_buffer *state)
{
    const struct tl_bars *bars = printed->bars;
    struct row *row = cursor_row(printed);
    if (!state->size || (row->state.size && are_alike(state->data, row->state.data)))
        return true;
    show_row(printed, row);
    // A bar is wiped to make room for a message.
    return !bars->is_wiped && (bars->cursor < bars->bottom || (bars->is_returned && bars->returns_first));
}

static void move_cursor(struct tl_printed *printed, struct ending ending)
{
    struct tl_bars *bars = printed->bars;
    bars->cursor += ending.rows;
    bars->bottom = TL_MAX(bars->bottom, bars->cursor);
    bars->moves_up |= ending.rows < 0;
    bars->is_returned = ending.kind == MOVEMENT;
    if (ending.kind == LINE_BREAK && !bars->moves_up)
        end_bars(printed);
}

static void take_run(struct tl_printed *printed, const char *text, size_t size, struct ending ending)
{
    TL_AUTO_BUFFER struct tl_buffer state = {0};
    bool is_wipe = (printed->bars || ending.kind == MOVEMENT) && read_state(text, size, &state);
    bool is_progress =
        ending.kind == MOVEMENT ? begin_bars(printed, !state.size) : printed->bars && ends_as_progress(printed, &state);
    if (!is_progress || state.failed) {
        end_bars(printed);
        printed->hooks->on_line(printed->owner, text, size, false);
        return;
    }
    draw(printed, &state);
    if (is_wipe || state.size || !ending.rows)
        printed->bars->is_wiped = is_wipe;
    if (state.size && tl_now_ns() >= printed->progress_due_ns)
        show_progress(printed);
    move_cursor(printed, ending);
}

// With `is_last`, also what nothing has ended.
static void take_runs(struct tl_printed *printed, bool is_last)
{
    const char *at = printed->rest.data, *end = at + printed->rest.size;
    while (at < end) {
        size_t seen = TL_MIN((size_t)(end - at), LONGEST_LINE + TL_SECRETS_LOOKAHEAD), size = 0;
        struct ending ending = {UNENDED};
        while (size < seen && ((unsigned char)at[size] >= ' ' || !(ending = ending_at(at + size, end)).kind))
            size++;
        if (!ending.kind && !is_last && seen < LONGEST_LINE + TL_SECRETS_LOOKAHEAD)
            break;
        if (size > LONGEST_LINE) {
            size_t whole = size;
            size = tl_secrets_split(printed->hooks->secrets(printed->owner), at, size, LONGEST_LINE);
            ending.size = size == whole ? ending.size : 0;
            ending.kind = UNENDED;
        }
        take_run(printed, at, size, ending.kind ? ending : (struct ending){LINE_BREAK, 0, 1});
        at += size + ending.size;
    }
    tl_buffer_consume(&printed->rest, (size_t)(at - printed->rest.data));
    if (!printed->rest.size)
        tl_buffer_free(&printed->rest);
}

static bool hides_more_with(const struct tl_secrets *secrets, const char *text, const char *sequel)
{
    TL_AUTO_BUFFER struct tl_buffer longer = {0}, hidden = {0}, longer_hidden = {0};
    tl_buffer_printf(&longer, "%s%s", text, sequel);
    tl_secrets_hide(secrets, tl_buffer_text(&longer), longer.size, TL_TEXT_ANY, &longer_hidden);
    tl_secrets_hide(secrets, text, strlen(text), TL_TEXT_ANY, &hidden);
    tl_buffer_add_text(&hidden, sequel);
    return longer.failed || hidden.failed || strcmp(tl_buffer_text(&hidden), tl_buffer_text(&longer_hidden)) != 0;
}

// The redactor knows the start of a secret that `...` cuts off, and a URL's password once `@` follows it.
static bool may_end_in_secret(const struct tl_secrets *secrets, const struct tl_buffer *state)
{
    const char *text = tl_buffer_text(state), *last_part = text;
    for (const char *dots; (dots = strstr(last_part, "..."));) // it looks at only the first few
        last_part = dots + strlen("...");
    return strlen(text) != state->size || hides_more_with(secrets, last_part, "...") ||
           hides_more_with(secrets, text, "@");
}

// A bar's latest state has nothing after it. It stays in `rest`, since more of it may come.
static void on_timer(uv_timer_t *timer)
{
    struct tl_printed *printed = timer->data;
    TL_AUTO_BUFFER struct tl_buffer state = {0};
    read_state(printed->rest.data, printed->rest.size, &state);
    if ((printed->bars->is_returned || printed->bars->cursor < printed->bars->bottom) &&
        !may_end_in_secret(printed->hooks->secrets(printed->owner), &state))
        draw(printed, &state);
    show_progress(printed);
}

void tl_printed_add(struct tl_printed *printed, const char *data, size_t size)
{
    tl_buffer_add(&printed->rest, data, size);
    printed->rest.failed ? tl_buffer_free(&printed->rest) : take_runs(printed, false);
    if (!printed->bars || uv_is_active((uv_handle_t *)&printed->bars->timer))
        return;
    int64_t wait_ns = TL_MAX(printed->progress_due_ns - tl_now_ns(), SETTLE_NS);
    uv_timer_start(&printed->bars->timer, on_timer, (uint64_t)(wait_ns / TL_MILLISECOND), 0);
}

void tl_printed_end(struct tl_printed *printed)
{
    if (printed->rest.size && printed->rest.data[printed->rest.size - 1] == '\r')
        tl_buffer_resize(&printed->rest, printed->rest.size - 1);
    if (printed->rest.size)
        take_runs(printed, true);
    tl_buffer_free(&printed->rest);
    end_bars(printed);
}
