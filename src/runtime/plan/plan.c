// A plan's nodes, ports and exposed outputs.
#include "runtime/plan/plan.h"

#include <string.h>

#include <tatolab/clock.h>

#include "base/error_code.h"
#include "base/heap.h"
#include "base/util.h"
#include "wire/json.h"
#include "wire/secrets_json.h"
#include "wire/words.h"

const char *const tl_exposure_names[] = {
    [TL_INTERNAL] = "internal", [TL_PRIVATE] = "private", [TL_PUBLIC] = "public", NULL};

int tl_plan_find_node(const struct tl_plan *plan, const char *name, struct tl_error *err)
{
    for (size_t i = 0; i < plan->node_count; i++)
        if (strcmp(plan->nodes[i].name, name) == 0)
            return (int)i;
    if (!err)
        return -1;
    struct tl_choices choices = {.typed = name};
    for (size_t i = 0; i < plan->node_count; i++) {
        const char *former = tl_json_get_text(plan->nodes[i].json, "former_name", NULL);
        if (former && strcmp(former, name) == 0)
            return (int)i;
        tl_choices_add(&choices, plan->nodes[i].name);
    }
    return tl_fail_as(err, TL_ERR_NO_NODE, "%s has no node named %s. Its nodes: %s", plan->name, name,
                      tl_choices_text(&choices));
}

static int find_port(const char *node, const struct tl_plan_ports *ports, const char *kind, const char *name,
                     struct tl_error *err)
{
    for (size_t i = 0; i < ports->count; i++)
        if (strcmp(ports->items[i].name, name) == 0)
            return (int)i;
    if (!err)
        return -1;
    struct tl_choices choices = {.typed = name};
    for (size_t i = 0; i < ports->count; i++)
        tl_choices_add(&choices, ports->items[i].name);
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].name == choices.respelled)
            return (int)i;
    return tl_fail_as(err, TL_ERR_NO_PORT, "%s has no %s named %s. Its %ss: %s", node, kind, name, kind,
                      tl_choices_text(&choices));
}

int tl_plan_find_output(const struct tl_plan_node *node, const char *name, struct tl_error *err)
{
    return find_port(node->name, &node->outputs, "output", name, err);
}

int tl_plan_find_input(const struct tl_plan_node *node, const char *name, struct tl_error *err)
{
    return find_port(node->name, &node->inputs, "input", name, err);
}

static int parse_name(const json_t *json, const char *key, const char *what, char name[TL_NAME_SIZE],
                      struct tl_error *err)
{
    tl_name_cast(tl_json_get_text(json, key, ""), name);
    // All such names would be one, and a kept stream would replace another.
    if (!name[strspn(name, "-")])
        return tl_fail(err, "%s needs a name with a letter or a digit in it", what);
    return 0;
}

static int parse_ports(const json_t *list, const char *kind, struct tl_plan_ports *ports, struct tl_error *err)
{
    size_t count = json_array_size(list);
    if (count > TL_MAX_PORTS)
        return tl_fail(err, "it has %zu %ss, and the limit is %d", count, kind, TL_MAX_PORTS);
    if (!(ports->items = tl_calloc(count + 1, sizeof *ports->items)))
        return tl_fail_errno(err, "cannot list its ports");
    for (; ports->count < count; ports->count++) {
        const json_t *json = json_array_get(list, ports->count);
        struct tl_plan_port *port = &ports->items[ports->count];
        port->description = tl_json_get_text(json, "description", "");
        if (parse_name(json, "name", "a port", port->name, err) < 0)
            return -1;
        if (find_port("", ports, kind, port->name, NULL) >= 0)
            return tl_fail(err, "it has two %ss named %s", kind, port->name);
        if (tl_plan_parse_delivery(json, &port->delivery, &port->capacity, err) < 0)
            return tl_fail(err, "%s %s: %s", kind, port->name, err->message);
    }
    return 0;
}

static bool is_command(const json_t *command)
{
    for (size_t i = 0; i < json_array_size(command); i++)
        if (!json_string_value(json_array_get(command, i)))
            return false;
    return json_array_size(command) > 0;
}

static int parse_node_details(struct tl_plan_node *node, struct tl_error *err)
{
    const json_t *json = node->json;
    int execution = tl_word_index(tl_execution_names, tl_json_get_text(json, "execution", ""));
    int64_t interval_ns = tl_json_get_int(json, "interval_ns", 0);
    double timeout_s = json_number_value(json_object_get(json, "timeout_s"));
    double setup_timeout_s = json_number_value(json_object_get(json, "setup_timeout_s"));
    if (execution <= TL_EXECUTION_DEFAULT)
        return tl_fail(err, "its execution must be reactive, continuous or manual");
    if (interval_ns < 0 || interval_ns > INT64_MAX / 4 || timeout_s < 0 || timeout_s > 1e9 || setup_timeout_s < 0 ||
        setup_timeout_s > 1e9)
        return tl_fail(err, "its interval or time-out is negative, or too long");
    if (!is_command(json_object_get(json, "command")))
        return tl_fail(err, "it has no command");
    int64_t replicas = tl_json_get_int(json, "replicas", 0);
    if (replicas < 0 || replicas > TL_MAX_REPLICAS || (replicas && !is_command(json_object_get(json, "dispatcher"))))
        return tl_fail(err, "it has over %d replicas, or no dispatcher for them", TL_MAX_REPLICAS);
    node->replicas = (size_t)replicas;
    node->type = tl_json_get_text(json, "type", "");
    node->execution = (enum tl_execution)execution;
    node->timeout_ns = (int64_t)(timeout_s * 1e9);
    node->setup_timeout_ns = setup_timeout_s > 0 ? (int64_t)TL_MAX(setup_timeout_s * 1e9, 1.0) : TL_SETUP_TIMEOUT_NS;
    node->plays_file =
        tl_json_get_bool(json, "unpaced") || json_object_get(json, "fingerprint") || tl_json_get_bool(json, "replays");
    node->grace_ns = TL_MIN(TL_MAX(tl_json_get_int(json, "grace_s", 0), (int64_t)5), (int64_t)3600) * TL_SECOND;
    node->is_python = strcmp(tl_json_get_text(json, "language", ""), "python") == 0;
    if (parse_ports(json_object_get(json, "inputs"), "input", &node->inputs, err) < 0)
        return -1;
    return parse_ports(json_object_get(json, "outputs"), "output", &node->outputs, err);
}

void tl_plan_collect_secrets(struct tl_plan *plan, const json_t *entry)
{
    tl_secrets_collect(&plan->secrets, json_object_get(entry, "config"), false);
    tl_secrets_collect(&plan->secrets, json_object_get(entry, "secrets"), true);
}

static int parse_nodes(struct tl_plan *plan, const json_t *list, struct tl_error *err)
{
    size_t count = json_array_size(list);
    if (!count)
        return tl_fail(err, "%s has no nodes: add one with `b.add(...)`", plan->name);
    if (count > TL_MAX_NODES)
        return tl_fail(err, "%s has %zu nodes, and the limit is %d", plan->name, count, TL_MAX_NODES);
    if (!(plan->nodes = tl_calloc(count, sizeof *plan->nodes)))
        return tl_fail_errno(err, "cannot list the nodes");
    for (size_t i = 0; i < count; i++) {
        struct tl_plan_node *node = &plan->nodes[i];
        node->json = json_array_get(list, i);
        if (parse_name(node->json, "name", "a node", node->name, err) < 0)
            return -1;
        if (tl_plan_find_node(plan, node->name, NULL) >= 0)
            return tl_fail(err, "two nodes are named %s: give each a `name=` of its own", node->name);
        plan->node_count++;
        tl_make_id(node->id, 'P');
        tl_plan_collect_secrets(plan, node->json);
        if (parse_node_details(node, err) < 0)
            return tl_fail(err, "node %s: %s", node->name, err->message);
    }
    return 0;
}

static int parse_exposure(struct tl_plan *plan, const json_t *json, struct tl_error *err)
{
    char node_name[TL_NAME_SIZE], port_name[TL_NAME_SIZE];
    tl_name_cast(tl_json_get_text(json, "node", ""), node_name);
    tl_name_cast(tl_json_get_text(json, "port", ""), port_name);
    int level = tl_word_index(tl_exposure_names, tl_json_get_text(json, "level", ""));
    int node = tl_plan_find_node(plan, node_name, err);
    int port = node < 0 ? -1 : tl_plan_find_output(&plan->nodes[node], port_name, err);
    if (port < 0 || level < 0)
        return tl_fail(err, "cannot expose %s/%s: %s", node_name, port_name,
                       port < 0 ? err->message : "the levels are internal, private and public");
    plan->nodes[node].outputs.items[port].exposure = (enum tl_exposure)level;
    return 0;
}

static int parse(struct tl_plan *plan, struct tl_error *err)
{
    if (parse_name(plan->json, "name", "the stream", plan->name, err) < 0 ||
        parse_nodes(plan, json_object_get(plan->json, "nodes"), err) < 0 ||
        tl_plan_parse_links(plan, json_object_get(plan->json, "links"), err) < 0)
        return -1;
    const json_t *exposed = json_object_get(plan->json, "exposed");
    for (size_t i = 0; i < json_array_size(exposed); i++)
        if (parse_exposure(plan, json_array_get(exposed, i), err) < 0)
            return -1;
    return plan->secrets.forms.failed ? tl_fail(err, "out of memory") : 0;
}

struct tl_plan *tl_plan_parse(json_t *json, struct tl_error *err)
{
    struct tl_plan *plan = tl_calloc(1, sizeof *plan);
    if (!plan) {
        tl_fail_errno(err, "cannot read the graph");
        return NULL;
    }
    plan->json = json_incref(json);
    if (parse(plan, err) == 0)
        return plan;
    tl_plan_free(plan);
    return NULL;
}

void tl_plan_free(struct tl_plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->node_count; i++) {
        free(plan->nodes[i].inputs.items);
        free(plan->nodes[i].outputs.items);
    }
    free(plan->nodes);
    free(plan->links);
    tl_secrets_free(&plan->secrets);
    json_decref(plan->json);
    free(plan);
}
