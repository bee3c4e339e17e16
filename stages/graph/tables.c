#include "stages/graph/tables.h"

#include "base/os.h"

enum { MOST_LISTED = 24, MOST_LEFT_OUT = 12 };

typedef struct {
    const char *name;
    const Members *members;
    Stage *stage;
} NamedTable;

void tables_add(Graph *graph, const char *name, const Members *members, Stage *stage) {
    table_put(graph->arena, &graph->tables, name, strlen(name),
              arena_copy(graph->arena, &(NamedTable){name, members, stage}, sizeof(NamedTable)));
}

static const NamedTable *table_named(const Graph *graph, const char *name) {
    return table_get(&graph->tables, name, strlen(name));
}

static const char *full_name(const Graph *graph, const NamedTable *table, const Member *member) {
    return arena_format(graph->arena, "%s.%s", table->name, member->name);
}

static const char *members_text(Arena *arena, const Members *members) {
    const char *text = members->count ? "; its members are " : "; it has no members";
    for (int k = 0; k < min64(members->count, MOST_LISTED); k++)
        text = arena_format(arena, "%s%s%.100s", text, k ? ", " : "", members->items[k].name);
    return members->count > MOST_LISTED ? arena_format(arena, "%s, and more", text) : text;
}

static Status refuse_bare_name(Arena *arena, const NamedTable *table, Site site) {
    const char *example = NULL, *group = table->members->group;
    EACH (member, *table->members)
        example = !example && !member->why_not && is_valid_name(member->name) ? member->name : example;
    example = example ? example : "NAME";
    const char *other_way =
        table->stage ? ""
        : group ? arena_format(arena, ", or give the input `dataset: %s`", path_join(arena, group, example))
                : ", or else the input needs a `field`";
    return FAIL_IN(STATUS_INPUT, site, "\"%s\" is a table (%s), so name a member, as in %s.%.100s%s%s",
                   table->name, table->members->label, table->name, example, other_way,
                   members_text(arena, table->members));
}

static Status refuse_unknown(Arena *arena, const NamedTable *table, const char *word, Site site) {
    Suggestion nearest = {.word = word};
    EACH (member, *table->members)
        suggestion_offer(&nearest, member->name);
    return FAIL_IN(STATUS_INPUT, site, "the table \"%s\" (%s) has no member \"%.200s\"%s", table->name,
                   table->members->label, word,
                   nearest.best ? suggestion_hint(&nearest).text : members_text(arena, table->members));
}

Status tables_resolve(const Graph *graph, const char **name, const char **member, Site site) {
    const NamedTable *table = table_named(graph, *name);
    if (!table)
        return STATUS_OK;
    if (!*member)
        return refuse_bare_name(graph->arena, table, site);
    const Member *found = NULL;
    size_t found_length = 0;
    EACH (each, *table->members) {
        size_t length = strlen(each->name);
        if (length > found_length && strncmp(*member, each->name, length) == 0 &&
            ((*member)[length] == '.' || !(*member)[length]))
            found = each, found_length = length;
    }
    if (!found)
        return table->stage && stage_result(table->stage, *member)
                   ? STATUS_OK
                   : refuse_unknown(graph->arena, table, *member, site);
    *name = full_name(graph, table, found);
    *member = (*member)[found_length] ? *member + found_length + 1 : NULL;
    return found->why_not ? FAIL_IN(STATUS_INPUT, site, "%s %s", *name, found->why_not) : STATUS_OK;
}

static bool has_rows(const TableColumn *column) {
    return column->node && column->node->shape->rank;
}

static int64_t length_of(const TableColumn *column) {
    return column->node->shape->extent[0];
}

// One of the columns that have the most common length, or NULL.
static const TableColumn *find_typical(TableColumns all) {
    Arena arena = {0};
    Table counts = {0};
    const TableColumn *best = NULL;
    int most = 0;
    EACH (column, all) {
        if (!has_rows(column))
            continue;
        int64_t length = length_of(column);
        int *count = table_get(&counts, &length, sizeof length);
        if (!count)
            table_put(&arena, &counts, &length, sizeof length, count = NEW(&arena, int));
        if (++*count > most || (*count == most && best && length > length_of(best)))
            best = column, most = *count;
    }
    arena_free(&arena);
    return best;
}

static Status look_up_all(Graph *graph, const NamedTable *table, Site site, TableColumns *all) {
    EACH (member, *table->members) {
        TableColumn column = {member->name};
        if (!member->why_not)
            TRY(graph->scope.look_up(&graph->scope, full_name(graph, table, member), NULL, site,
                                     &column.node));
        PUSH(graph->arena, *all, column);
    }
    return STATUS_OK;
}

static const char *why_left_out(Arena *arena, const Member *member, const Node *node) {
    return node ? arena_format(arena, "%s has shape %s", member->name, shape_text(node->shape).text)
                : arena_format(arena, "%s %s", member->name, member->why_not);
}

Status tables_columns(Graph *graph, Site site, TableColumns *columns) {
    Arena *arena = graph->arena;
    Syntax *syntax;
    TableColumns all = *columns = (TableColumns){0};
    TRY(syntax_parse(arena, site.owner, site.value, &syntax));
    const NamedTable *table =
        syntax->kind == SYNTAX_NAME && !syntax->member ? table_named(graph, syntax->word) : NULL;
    if (!table)
        return STATUS_OK;
    TRY(look_up_all(graph, table, site, &all));
    const TableColumn *typical = find_typical(all);
    const Member *members = table->members->items;
    const char *left_out = "";
    int n_left_out = 0;
    EACH (column, all) {
        const Member *member = &members[column - all.items];
        if (member->has_failed &&
            (!typical || member->stored_length == members[typical - all.items].stored_length))
            return FAIL_IN(STATUS_INPUT, site, "%s.%s %s", table->name, member->name, member->why_not);
        if (typical && has_rows(column) && length_of(column) == length_of(typical))
            PUSH(arena, *columns, *column);
        else if (n_left_out++ < MOST_LEFT_OUT)
            left_out = arena_format(arena, "%s%s%s", left_out, *left_out ? "; " : "",
                                    why_left_out(arena, member, column->node));
    }
    if (n_left_out > MOST_LEFT_OUT)
        left_out =
            arena_format(arena, "%s; and %s more", left_out, count_text(n_left_out - MOST_LEFT_OUT).text);
    if (!typical)
        return FAIL_IN(STATUS_INPUT, site,
                       "the table \"%s\" (%s) has no member that is an array of numbers%s%s", table->name,
                       table->members->label, *left_out ? ": " : "", left_out);
    if (n_left_out)
        note(graph->notes,
             "%sit takes the members of \"%s\" that have %s rows of numbers, and leaves out: %s", site.owner,
             table->name, count_text(length_of(typical)).text, left_out);
    return STATUS_OK;
}

// `name`, with as many underscores after it as make it no column's.
static const char *free_name(Arena *arena, const char *name, TableColumns columns) {
    EACH (column, columns)
        if (strcmp(column->name, name) == 0)
            return free_name(arena, arena_format(arena, "%s_", name), columns);
    return name;
}

// A field's name may be one that no link can have. It is then escaped as in a URL.
static const char *link_name(Arena *arena, const char *name, TableColumns columns) {
    if (!strchr(name, '/') && strcmp(name, ".") != 0)
        return name;
    const char *escaped = "";
    for (const char *at = name; *at; at++)
        escaped = arena_format(arena, strchr("/%", *at) || strcmp(name, ".") == 0 ? "%s%%%02X" : "%s%c",
                               escaped, *at);
    return free_name(arena, escaped, columns);
}

void tables_name_results(Graph *graph, Stage *stage, const TableColumn *column, TableColumns columns) {
    EACH_RESULT (result, stage) {
        bool is_main = result == stage->results;
        result->name = is_main ? link_name(graph->arena, column->name, columns)
                               : free_name(graph->arena, result->name, columns);
        result->is_unwritten |= !is_main && stage->first_member;
    }
}
