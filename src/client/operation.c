#include "client/operation.h"

#include <string.h>

#include "client/call.h"

const struct tl_operation *const tl_operations[] = {
    &tl_run_operation,      &tl_dev_operation,      &tl_streams_operation,
    &tl_diagnose_operation, &tl_graph_operation,    &tl_top_operation,
    &tl_history_operation,  &tl_trace_operation,    &tl_tap_operation,
    &tl_logs_operation,     &tl_exchange_operation, &tl_repro_operation,
    &tl_debug_operation,    &tl_record_operation,   &tl_replay_operation,
    &tl_export_operation,   &tl_stop_operation,     &tl_start_operation,
    &tl_restart_operation,  &tl_rm_operation,       &tl_set_operation,
    &tl_send_operation,     &tl_expose_operation,   &tl_join_operation,
    &tl_leave_operation,    &tl_machines_operation, NULL,
};

const struct tl_operation *tl_operation_named(const char *name)
{
    const struct tl_operation *const *operation = tl_operations;
    while (*operation && strcmp((*operation)->usage.name, name) != 0)
        operation++;
    return *operation;
}

int tl_operation_run(const struct tl_operation *operation, const json_t *arguments, const struct tl_caller *caller,
                     json_t **result, struct tl_error *err)
{
    *result = NULL;
    json_auto_t *complete = tl_options_complete(operation->usage.options, arguments, err);
    if (!complete)
        return TL_BAD_ARGUMENTS;
    struct tl_call call = {.caller = caller, .arguments = complete, .given = arguments, .operation = operation};
    int status = operation->run(&call, err);
    if (status == 0)
        *result = call.result;
    else
        json_decref(call.result);
    return status;
}
