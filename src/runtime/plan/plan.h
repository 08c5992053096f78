// A stream's graph as the loader described it, checked. Its JSON is in docs/internals/protocols.md.
#pragma once

#include <jansson.h>
#include <tatolab/node.h>

#include "base/address.h"
#include "base/secrets.h"
#include "base/text.h"

#define TL_MAX_NODES 1000  // in a stream
#define TL_MAX_LINKS 4096  // in a stream
#define TL_MAX_PORTS 256   // inputs, or outputs, of a node
#define TL_MAX_READERS 256 // of an output
#define TL_MAX_REPLICAS 64

#define TL_SETUP_TIMEOUT_NS (10 * TL_SECOND) // unless a node has its own

enum tl_exposure {
    TL_INTERNAL,
    TL_PRIVATE,
    TL_PUBLIC
};
extern const char *const tl_exposure_names[];

struct tl_plan_port {
    char name[TL_NAME_SIZE];
    const char *description;
    enum tl_delivery delivery; // of an input
    uint32_t capacity;         // of an input, 0 for the default; of an output, its links' largest
    enum tl_exposure exposure; // of an output
    size_t links;              // in this stream
};

struct tl_plan_ports {
    struct tl_plan_port *items;
    size_t count;
};

struct tl_plan_node {
    const json_t *json;
    char id[TL_ID_SIZE];
    char name[TL_NAME_SIZE];
    const char *type;
    enum tl_execution execution;
    int64_t timeout_ns;       // 0 for none
    int64_t setup_timeout_ns; // how long its `setup` holds back the sources
    int64_t grace_ns;         // from the order to stop until it is killed
    size_t replicas;          // 0 for a node that is one process
    bool is_python;
    bool plays_file; // or a recording
    struct tl_plan_ports inputs, outputs;
};

struct tl_plan_link {
    char id[TL_ID_SIZE];
    struct tl_address source;        // with a stream only if it is from another
    size_t source_node, source_port; // unless it is from another stream
    size_t target_node, target_port;
    enum tl_delivery delivery;
    uint32_t capacity;
};

struct tl_plan {
    json_t *json; // which the rest points into
    struct tl_secrets secrets;
    char name[TL_NAME_SIZE];
    struct tl_plan_node *nodes;
    struct tl_plan_link *links;
    size_t node_count, link_count;
};

// NULL, naming the node and the choices, for a graph that cannot run.
struct tl_plan *tl_plan_parse(json_t *json, struct tl_error *err);
// Accepts NULL.
void tl_plan_free(struct tl_plan *plan);

// Adds those in the config of a node's `entry`.
void tl_plan_collect_secrets(struct tl_plan *plan, const json_t *entry);

static inline bool tl_link_is_remote(const struct tl_plan_link *link)
{
    return link->source.stream[0] != '\0';
}

// These take cast names. They return an index, or -1 with the choices in `err`.
// With `err` the name is a user's, which may have its former spelling (tl_name_was).
int tl_plan_find_node(const struct tl_plan *plan, const char *name, struct tl_error *err);
int tl_plan_find_output(const struct tl_plan_node *node, const char *name, struct tl_error *err);
int tl_plan_find_input(const struct tl_plan_node *node, const char *name, struct tl_error *err);

// Refuses a link that is given both with and without the name of this `machine`.
int tl_plan_check_repeats(const struct tl_plan *plan, const char *machine, struct tl_error *err);

// `given`, or the profile's default for 0.
static inline uint32_t tl_plan_capacity(enum tl_delivery delivery, uint32_t given)
{
    return given ? given : delivery == TL_NEWEST ? 1 : 16;
}

// For tl_plan_parse, once the nodes are known.
int tl_plan_parse_links(struct tl_plan *plan, const json_t *links, struct tl_error *err);
// Reads the `delivery_profile` and `capacity` of an input or a link over the values that are there.
int tl_plan_parse_delivery(const json_t *json, enum tl_delivery *delivery, uint32_t *capacity, struct tl_error *err);
