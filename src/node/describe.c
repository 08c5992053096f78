// What `--describe` prints.
#include "node/context.h"
#include "wire/words.h"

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

json_t *tl_describe(const struct tl_node_class *const *classes, struct tl_error *err)
{
    json_auto_t *list = json_array();
    for (; *classes; classes++)
        if (add_class(list, *classes, err) < 0)
            return NULL;
    return json_pack("{sO}", "classes", list);
}
