// A graph that is too large loses first its long values, then all but an outline, and only then nodes and links.
#include <string.h>

#include "base/name.h"
#include "base/text.h"
#include "mcp/abridge.h"
#include "mcp/present.h"
#include "wire/json.h"

#define OUTLINE_ITEM_BYTES 600

static bool is_at_node(const json_t *end, const char *node)
{
    return !json_object_get(end, "stream") && strcmp(tl_json_get_text(end, "node", ""), node) == 0;
}

static int narrow(json_t *graph, const char *typed, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    tl_name_cast(typed, name);
    struct tl_choices choices = {.typed = name};
    json_t *found = tl_json_find_named(json_object_get(graph, "nodes"), &choices), *item = NULL;
    if (!found)
        return tl_fail(err, "the stream has no node named %s. Its nodes: %s", name, tl_choices_text(&choices));
    tl_text_copy(name, sizeof name, tl_json_get_text(found, "name", ""));
    size_t i = 0;
    json_t *links = json_array(), *exposed = json_array();
    json_array_foreach(json_object_get(graph, "links"), i, item) {
        if (is_at_node(json_object_get(item, "source"), name) || is_at_node(json_object_get(item, "target"), name))
            json_array_append(links, item);
    }
    json_array_foreach(json_object_get(graph, "exposed"), i, item) {
        if (is_at_node(item, name))
            json_array_append(exposed, item);
    }
    json_t *part = json_pack("{s[O]soso}", "nodes", found, "links", links, "exposed", exposed);
    return json_object_update_new(graph, part) < 0 ? tl_fail(err, "out of memory for the graph") : 0;
}

static void outline(struct tl_mcp_answer *answer, json_t *graph)
{
    json_t *nodes = json_object_get(graph, "nodes"), *links = json_object_get(graph, "links"), *item = NULL;
    size_t i = 0;
    json_array_foreach(nodes, i, item) {
        json_t *node = TL_JSON_COPY(json_object(), item, "name", "type");
        json_object_set_new(node, "components",
                            TL_JSON_COPY(json_object(), json_object_get(item, "components"), "state", "error_reason"));
        json_array_set_new(nodes, i, node);
    }
    json_array_foreach(links, i, item) {
        json_t *link = TL_JSON_COPY(json_object(), item, "source", "target", "state", "awaiting_remote_reason",
                                    "awaiting_remote_code");
        json_object_set_new(link, "metrics",
                            TL_JSON_COPY(json_object(), json_object_get(item, "metrics"), "sent", "dropped"));
        json_array_set_new(links, i, link);
    }
    tl_mcp_abridge_each(answer, nodes, OUTLINE_ITEM_BYTES);
}

static bool fits(const struct tl_mcp_answer *answer)
{
    return tl_mcp_size(answer->value) <= TL_MCP_ANSWER_BYTES;
}

static void cut_lists(struct tl_mcp_answer *answer, json_t *graphs)
{
    size_t count = json_array_size(graphs), i = 0, nodes = 0, links = 0, exposed = 0;
    json_t *graph = NULL;
    json_array_foreach(graphs, i, graph) {
        size_t share = TL_MCP_ANSWER_BYTES / count;
        nodes += tl_mcp_keep_first(json_object_get(graph, "nodes"), share * 4 / 10);
        links += tl_mcp_keep_first(json_object_get(graph, "links"), share * 4 / 10);
        exposed += tl_mcp_keep_first(json_object_get(graph, "exposed"), share / 10);
    }
    size_t streams = tl_mcp_keep_first(graphs, TL_MCP_ANSWER_BYTES);
    tl_mcp_hint(answer,
                "Left out: %zu nodes, %zu links, %zu exposed outputs and %zu streams. diagnose still looks at them all",
                nodes, links, exposed, streams);
}

// A waiting reason is worded for the log, so any command in it is a shell's.
static void advise_on_waits(struct tl_mcp_answer *answer, const json_t *graph)
{
    const json_t *links = json_object_get(graph, "links");
    for (size_t i = 0; i < json_array_size(links) && !json_array_size(answer->hints); i++)
        if (json_object_get(json_array_get(links, i), "awaiting_remote_code"))
            tl_mcp_hint(answer, "A link is `awaiting_remote`. diagnose gives the call that would wire it");
}

int tl_mcp_present_graph(struct tl_mcp_answer *answer, struct tl_error *err)
{
    const char *node = tl_json_get_text(answer->arguments, "node", NULL);
    json_t *all = json_object_get(answer->value, "streams"), *graph = NULL;
    if (node && all)
        return tl_fail(err, "`node` needs `stream` too");
    if (node && narrow(answer->value, node, err) < 0)
        return -1;
    json_auto_t *graphs = all ? json_incref(all) : json_pack("[O]", answer->value);
    size_t i = 0;
    json_array_foreach(graphs, i, graph)
        advise_on_waits(answer, graph);
    if (fits(answer))
        return 0;
    json_array_foreach(graphs, i, graph)
        tl_mcp_abridge_each(answer, json_object_get(graph, "nodes"), TL_MCP_ITEM_BYTES);
    if (fits(answer))
        return 0;
    answer->was_abridged = false;
    json_array_foreach(graphs, i, graph)
        outline(answer, graph);
    tl_mcp_hint(answer, "This is an outline, without config, ports and most counters. For those, give %s",
                node  ? "the `node` at a link's other end"
                : all ? "`stream`"
                      : "`node` too");
    if (!fits(answer))
        cut_lists(answer, graphs);
    return 0;
}
