// A node program's command line: running the node, `--describe` and `--check`.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "node/config.h"
#include "node/loop.h"
#include "node/stray_write.h"
#include "wire/json.h"
#include "wire/words.h"

// Never freed: the node's own threads may use it until the process ends.
static struct tl_context context = {TL_CONTEXT_DEFAULTS, .trim_due_ns = TL_NEVER, .control.fd = TL_CONTROL_FD};

static int answer_fd = STDOUT_FILENO;

// What the program itself prints, or has printed and not yet flushed, must not end up in an answer.
static void reserve_stdout(void)
{
    int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, TL_LOG_FD + 1);
    if (fd >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        answer_fd = fd;
}

// Takes `value`.
static int print_json(json_t *value, int status)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add_indented(&text, value);
    tl_buffer_add_text(&text, "\n");
    json_decref(value);
    return !value || text.failed || tl_write_all(answer_fd, text.data, text.size) < 0 ? 1 : status;
}

static int print_error(const struct tl_error *err)
{
    return print_json(json_pack("{so}", "error", tl_json_text(err->message)), 1);
}

static json_t *describe_ports(const struct tl_port *ports, bool are_inputs)
{
    json_auto_t *list = json_array();
    for (const struct tl_port *port = ports; port && port->name; port++)
        if (json_array_append_new(list, json_pack("{ssss*so*ss}", "name", port->name, "delivery_profile",
                                                  are_inputs ? tl_delivery_names[port->delivery] : NULL, "capacity",
                                                  are_inputs && port->capacity ? json_integer(port->capacity) : NULL,
                                                  "description", port->help ? port->help : "")) < 0)
            return NULL;
    return json_incref(list);
}

static json_t *describe_class(const struct tl_node_class *class)
{
    enum tl_execution execution = class->execution;
    if (execution == TL_EXECUTION_DEFAULT)
        execution = class->inputs && class->inputs[0].name ? TL_REACTIVE : TL_CONTINUOUS;
    return json_pack("{sssssssIsososo}", "name", class->name, "help", class->help ? class->help : "", "execution",
                     tl_execution_names[execution], "interval_ns", (json_int_t) class->interval_ns, "inputs",
                     describe_ports(class->inputs, true), "outputs", describe_ports(class->outputs, false), "config",
                     tl_config_describe(class->config));
}

static int check_class(const struct tl_node_class *class, struct tl_error *err)
{
    if ((unsigned)class->execution > TL_MANUAL)
        return tl_fail(err, "its `execution` is no enum tl_execution");
    for (const struct tl_port *port = class->inputs; port && port->name; port++)
        if ((unsigned)port->delivery > TL_LOSSLESS)
            return tl_fail(err, "the `delivery` of input %s is no enum tl_delivery", port->name);
    return tl_config_check_fields(class->config, err);
}

static int add_class(json_t *list, const struct tl_node_class *class, struct tl_error *err)
{
    if (!class->name || !*class->name)
        return tl_fail(err, "one of its classes has no `name`");
    if (check_class(class, err) < 0)
        return tl_fail(err, "class %s: %s", class->name, err->message);
    if (json_array_append_new(list, describe_class(class)) < 0)
        return tl_fail(err, "class %s: its names and help must be UTF-8", class->name);
    return 0;
}

static int answer_describe(const struct tl_node_class *const *classes)
{
    struct tl_error err;
    json_auto_t *list = json_array();
    for (; *classes; classes++)
        if (add_class(list, *classes, &err) < 0)
            return print_error(&err);
    return print_json(json_pack("{sO}", "classes", list), 0);
}

static int refuse_version(int api_version, bool is_question)
{
    struct tl_error err;
    tl_fail(&err,
            "it was built for version %d of the C API, and this Tatolab has %d. Build it again with the flags "
            "that `tatolab c-flags` prints",
            api_version, TL_API_VERSION);
    if (is_question)
        return print_error(&err);
    fprintf(stderr, "error: %s\n", err.message);
    return 1;
}

static int check(struct tl_context *ctx, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (tl_read_all(STDIN_FILENO, &text, TL_MESSAGE_MAX_SIZE) < 0 ||
        !(ctx->config_text = strdup(text.size ? text.data : "{}")))
        return tl_fail_errno(err, "cannot read the config");
    if (!(ctx->config = tl_config_parse(ctx->class->config, ctx->config_text, err)))
        return -1;
    return ctx->class->check ? ctx->class->check(ctx, ctx->self, err) : 0;
}

static int answer_check(struct tl_context *ctx)
{
    struct tl_error err = {.message = "its check failed"};
    if (check(ctx, &err) < 0)
        return print_error(&err);
    return print_json(json_pack("{sb}", "unpaced", ctx->is_unpaced), 0);
}

static void note_fork(void)
{
    context.is_forked = true;
}

static void ignore(int number)
{
    (void)number;
}

// With a handler, and no SA_RESTART, the signal makes a blocking call return. A program that has its own keeps it.
static void allow_interrupts(void)
{
    struct sigaction action;
    if (sigaction(TL_INTERRUPT_SIGNAL, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(TL_INTERRUPT_SIGNAL, &(struct sigaction){.sa_handler = ignore}, NULL);
}

static int run(struct tl_context *ctx, const char *program)
{
    struct stat status;
    if (fstat(TL_CONTROL_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
        fprintf(stderr, "error: %s is a node, which a stream starts. `--describe` lists its ports and config\n",
                program);
        return 2;
    }
    for (int fd = TL_CONTROL_FD; fd <= TL_LOG_FD; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    allow_interrupts();
    tl_explain_stray_writes(ctx);
    pthread_atfork(NULL, NULL, note_fork);
    setvbuf(stdout, NULL, _IONBF, 0); // what a node prints just before it dies matters most
    return tl_loop_run(ctx);
}

static const struct tl_node_class *find_class(const struct tl_node_class *const *classes, const char *name)
{
    struct tl_choices choices = {.typed = name ? name : ""};
    for (; *classes; classes++) {
        if (!name || strcmp((*classes)->name, name) == 0)
            return *classes;
        tl_choices_add(&choices, (*classes)->name);
    }
    fprintf(stderr, "error: this program has no class %s. Its classes: %s\n", choices.typed, tl_choices_text(&choices));
    return NULL;
}

int tl_node_main_versioned(int api_version, int argc, char **argv, const struct tl_node_class *const *classes)
{
    bool is_describe = argc > 1 && strcmp(argv[1], "--describe") == 0;
    bool is_check = argc > 1 && strcmp(argv[1], "--check") == 0;
    if (is_describe || is_check)
        reserve_stdout();
    if (api_version != TL_API_VERSION)
        return refuse_version(api_version, is_describe || is_check);
    if (is_describe)
        return answer_describe(classes);

    context.class = find_class(classes, argc > 1 + is_check ? argv[1 + is_check] : NULL);
    if (!context.class)
        return 2;
    context.linked_ports = is_check && argc > 3 ? argv[3] : "";
    context.main_thread = pthread_self();
    context.self = calloc(1, TL_MAX(context.class->state_size, (size_t)1));
    if (!context.self) {
        perror("error: cannot start the node");
        return 1;
    }
    return is_check ? answer_check(&context) : run(&context, argc ? argv[0] : "this");
}
