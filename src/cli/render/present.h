// How each operation's results and items are printed. See struct tl_command.
#pragma once

#include "cli/command.h"

void tl_print_json(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_streams(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_log_list(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_done(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_level(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_kept(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_recorded(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_joined(const struct tl_command *command, const json_t *arguments, const json_t *result);
void tl_print_left(const struct tl_command *command, const json_t *arguments, const json_t *result);

bool tl_print_json_line(const json_t *arguments, const struct tl_item *item);
bool tl_print_record(const json_t *arguments, const struct tl_item *item);
bool tl_print_path(const json_t *arguments, const struct tl_item *item);
bool tl_print_session_item(const json_t *arguments, const struct tl_item *item);
bool tl_print_progress(const json_t *arguments, const struct tl_item *item);
bool tl_print_machines(const json_t *arguments, const struct tl_item *item);
