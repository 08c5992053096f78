// `top`: measurements on a screen of their own, or one after another for a pipe.
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"
#include "cli/interrupt.h"
#include "cli/render/log_format.h"
#include "cli/render/output.h"
#include "cli/render/present.h"
#include "cli/render/screen.h"
#include "cli/render/top_table.h"
#include "client/wait.h"
#include "wire/json.h"

// The operation runs on a thread of its own, so that keys and resizes never wait for a runtime that does not answer.
struct sampler {
    const json_t *arguments;
    int cancel_fd, update_fd;
    _Atomic(json_t *) latest; // whoever exchanges it out owns it
    _Atomic bool has_ended;
    int status;
    struct tl_error err;
};

static bool publish(void *user, const struct tl_item *item)
{
    struct sampler *sampler = user;
    json_decref(atomic_exchange(&sampler->latest, json_deep_copy(item->value)));
    eventfd_write(sampler->update_fd, 1);
    return true;
}

static void *run_sampler(void *user)
{
    struct sampler *sampler = user;
    struct tl_caller caller = {.cancel_fd = sampler->cancel_fd, .user = sampler, .emit = publish};
    json_auto_t *result = NULL;
    sampler->status = tl_operation_run(&tl_top_operation, sampler->arguments, &caller, &result, &sampler->err);
    sampler->has_ended = true;
    eventfd_write(sampler->update_fd, 1);
    return NULL;
}

static void add_tables(struct tl_buffer *out, const json_t *measurement)
{
    tl_top_add_tables(out, measurement, tl_terminal_width(), tl_has_colour(STDOUT_FILENO));
}

static int show_updates(struct sampler *sampler, struct tl_screen *screen, int interrupt_fd, struct tl_error *err)
{
    json_auto_t *shown = NULL;
    char measured_at[TL_TIME_TEXT_SIZE] = "";
    for (;;) {
        struct pollfd fds[] = {{.fd = sampler->update_fd, .events = POLLIN},
                               {.fd = screen->events_fd, .events = POLLIN}};
        int status = tl_wait(interrupt_fd, fds, TL_LENGTH(fds), TL_FOREVER, err);
        if (status < 0)
            return status;
        eventfd_read(sampler->update_fd, &(eventfd_t){0});
        if (sampler->has_ended || !tl_screen_take_events(screen) || tl_interrupt_signal())
            return 0;
        json_t *latest = atomic_exchange(&sampler->latest, NULL);
        if (latest) {
            json_decref(shown);
            shown = latest;
            tl_format_time(time(NULL), false, measured_at);
        }
        TL_AUTO_BUFFER struct tl_buffer text = {0};
        add_tables(&text, shown);
        if (shown && !tl_screen_show(screen, tl_buffer_text(&text), measured_at))
            return 0;
    }
}

static int run_with_sampler(struct tl_screen *screen, const json_t *arguments, int interrupt_fd, struct tl_error *err)
{
    TL_AUTO_CLOSE int cancel_fd = eventfd(0, EFD_CLOEXEC), update_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sampler sampler = {.arguments = arguments, .cancel_fd = cancel_fd, .update_fd = update_fd};
    pthread_t thread = 0;
    if (cancel_fd < 0 || update_fd < 0 || pthread_create(&thread, NULL, run_sampler, &sampler) != 0)
        return tl_fail(err, "cannot start measuring: out of descriptors or threads");
    int status = show_updates(&sampler, screen, interrupt_fd, err);
    eventfd_write(cancel_fd, 1);
    pthread_join(thread, NULL);
    json_decref(sampler.latest);
    return sampler.status == TL_CANCELLED ? status : tl_fail(err, "%s", sampler.err.message);
}

static int run_on_screen(const json_t *arguments)
{
    struct tl_error err;
    int interrupt_fd = tl_interrupt_open(false, &err);
    if (interrupt_fd < 0)
        return tl_eprint_error(err.message);
    struct tl_screen screen;
    int status = tl_screen_open(&screen, &err);
    if (status == 0)
        status = run_with_sampler(&screen, arguments, interrupt_fd, &err);
    tl_screen_close(&screen);
    return status == 0 || status == TL_CANCELLED ? TL_EXIT_DONE : tl_eprint_error(err.message);
}

static void print_tables(const json_t *arguments, const json_t *result)
{
    (void)arguments;
    add_tables(tl_out(), result);
}

// A first sample has no rates. It fills a screen meanwhile, but is of no use in a pipe.
static bool is_first_sample(const json_t *measurement)
{
    return json_is_null(json_object_get(measurement, "interval_ns")) && !json_object_get(measurement, "error");
}

static bool print_next_tables(const json_t *arguments, const struct tl_item *item)
{
    (void)arguments;
    if (is_first_sample(item->value))
        return true;
    char now[TL_TIME_TEXT_SIZE];
    tl_format_time(time(NULL), true, now);
    tl_out_printf("%s\n", now);
    add_tables(tl_out(), item->value);
    tl_out_text("\n");
    return tl_out_flush();
}

static bool print_next_json(const json_t *arguments, const struct tl_item *item)
{
    return is_first_sample(item->value) || tl_print_json_line(arguments, item);
}

int tl_top_main(const json_t *arguments)
{
    bool follows = !tl_json_get_bool(arguments, "once"), as_json = tl_json_get_bool(arguments, "json");
    json_auto_t *asked = json_pack("{sO*sb}", "stream", json_object_get(arguments, "stream"), "follow", follows);
    if (follows && !as_json && tl_is_screen(STDOUT_FILENO))
        return run_on_screen(asked);
    struct tl_command plain = {&tl_top_usage, .operation = &tl_top_operation,
                               .print_result = as_json ? tl_print_json : print_tables,
                               .print_item = as_json ? print_next_json : print_next_tables};
    return tl_command_present(&plain, asked);
}

static const struct tl_option top_options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "STREAM", .help = "Show only this stream"},
    {.name = "once", .help = "Measure for a second, print, and end"},
    {.name = "json", .help = "Print JSON: without --once, a line each second"},
    {0},
};

const struct tl_usage tl_top_usage = {
    .name = "top",
    .summary = "Watch each node's load and each link's rate, drops and delay",
    .details = "Rates are the growth of the counters over the last second. CALL and LATENCY are medians of about 10 s. "
               "AGE is how long after its capture the latest bag was read.\n"
               "On a terminal the arrows and space scroll, and q quits. A pipe gets a plain table each second. It goes "
               "on through reloads and a restart of the runtime.",
    .examples = "tatolab top\n"
                "tatolab top --stream porch --once --json | jq '.streams[].links[].dropped_per_s'",
    .options = top_options,
};
