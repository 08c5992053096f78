// What `--describe` prints.
#include "node/context.h"
#include "wire/words.h"

static json_t *describe_ports(const struct tl_port *ports, bool are_inputs)
{
    json_t *list = json_array();
    for (const struct tl_port *port = ports; port && port->name; port++)
        json_array_append_new(list, json_pack("{ssss*so*ss}", "name", port->name, "delivery_profile",
                                              are_inputs ? tl_delivery_names[port->delivery] : NULL, "capacity",
                                              are_inputs && port->capacity ? json_integer(port->capacity) : NULL,
                                              "description", port->help ? port->help : ""));
    return list;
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

json_t *tl_describe(const struct tl_node_class *const *classes)
{
    json_t *list = json_array();
    for (; *classes; classes++)
        json_array_append_new(list, describe_class(*classes));
    return json_pack("{so}", "classes", list);
}
