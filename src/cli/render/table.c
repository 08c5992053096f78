#include "cli/render/table.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/render/output.h"

#define MAX_COLUMNS 8

static const char *cell(const json_t *row, size_t column)
{
    const char *text = json_string_value(json_array_get(row, column));
    return text ? text : "-";
}

static size_t width_of(const char *text)
{
    return (size_t)tl_text_width(text, strlen(text));
}

void tl_print_table(json_t *rows)
{
    size_t widths[MAX_COLUMNS] = {0}, index = 0, columns = json_array_size(json_array_get(rows, 0));
    columns = TL_MIN(columns, TL_LENGTH(widths));
    json_t *row = NULL;
    json_array_foreach(rows, index, row)
        for (size_t column = 0; column < columns; column++)
            widths[column] = TL_MAX(widths[column], width_of(cell(row, column)));

    json_array_foreach(rows, index, row) {
        for (size_t column = 0; column < columns; column++) {
            tl_out_printable(cell(row, column));
            if (column + 1 < columns)
                tl_out_printf("%*s", (int)(widths[column] + 2 - width_of(cell(row, column))), "");
        }
        tl_out_text("\n");
    }
    tl_out()->failed |= !rows;
    json_decref(rows);
}
