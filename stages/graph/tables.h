// Tables: inputs with members, and stages over those. The graph knows each member under a name such as
// "runs.mass".
#pragma once

#include "stages/graph/graph.h"

// `stage` is that of the first member, or NULL for an input. `members` must last.
void tables_add(Graph *graph, const char *name, const Members *members, Stage *stage);

// If *name is a table's, it becomes that of the member that *member starts with, and *member what follows
// that, or NULL. Both stay for a stage's result that is no member. Fails with STATUS_INPUT for the bare name,
// and for a member that cannot be used.
MUST_USE Status tables_resolve(const Graph *graph, const char **name, const char **member, Site site);

typedef struct {
    const char *name; // "mass"
    Node *node;       // NULL if it has no numbers
} TableColumn;

typedef VECTOR(TableColumn) TableColumns;

// If the expression at `site` is the bare name of a table, gives each numeric member whose first axis has the
// most common length (the longer on a tie), and notes those that it leaves out. Otherwise gives none. Fails
// with STATUS_INPUT if the table has no such member, or one cannot be read.
MUST_USE Status tables_columns(Graph *graph, Site site, TableColumns *columns);

// For the bound stage of one of the columns. Its first result gets the column's name. Its other results are
// the same for all columns, so only the first column writes them.
void tables_name_results(Graph *graph, Stage *stage, const TableColumn *column, TableColumns columns);
