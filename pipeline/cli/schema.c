// A JSON Schema of configs, in draft 7, which most editors know. It follows options_check, but for taking
// keys and keywords only as the tables spell them.
#include <string.h>

#include "pipeline/cli/documents.h"
#include "pipeline/config/config.h"
#include "stages/stage.h"

// What one value of each kind may be. An editor's YAML may make text of 1e6, or a boolean of `off`.
#define NUMERAL "^\\\\s*[-+]?(\\\\.?[0-9]|\\\\.?([iI][nN][fF]|[nN][aA][nN]))"
#define TEXT "{\"type\": [\"string\", \"number\", \"boolean\"], \"minLength\": 1}"
static const char *const kinds[] = {
    [OPTION_TEXT] = TEXT,
    [OPTION_EXPRESSION] = TEXT,
    [OPTION_INTEGER] = "{\"type\": [\"integer\", \"string\"], \"pattern\": \"" NUMERAL "\"}",
    [OPTION_AXIS_ID] = "{\"type\": [\"integer\", \"string\", \"boolean\"], \"minLength\": 1}",
    [OPTION_NUMBER] = "{\"type\": [\"number\", \"string\"], \"pattern\": \"" NUMERAL "\"}",
    [OPTION_BOOLEAN] = "{\"enum\": [true, false, \"true\", \"false\", \"yes\", \"no\", \"on\", \"off\"]}",
    [OPTION_SIZE] = "{\"type\": [\"number\", \"string\"], \"minimum\": 1, "
                    "\"pattern\": \"^[0-9.][0-9._eE+-]* *([kKmMgGtTpP][iI]?)?[bB]?$\"}",
    [OPTION_DURATION] = "{\"type\": [\"number\", \"string\", \"boolean\"], \"exclusiveMinimum\": 0, \"not\": "
                        "{\"const\": true}, \"pattern\": \"^([0-9.][0-9._eE+-]* *(ms|s|m|min|h|d)?|off)$\"}",
    [OPTION_MAP] = "{\"type\": [\"object\", \"null\"]}",
};

static void print_quoted(const char *raw) {
    Text text = {0};
    text_append_quoted(&text, raw);
    fputs(text.data, stdout);
    text_free(&text);
}

static void print_keys(const Option *table, int indent);

// The alternatives for a value in which lists may nest this deep.
static void print_forms(const Option *key, int depth, int indent) {
    printf("\"anyOf\": [");
    if (kinds[key->kind])
        printf("%s, ", kinds[key->kind]);
    if (key->choices) {
        printf("{\"enum\": [\"");
        for (const char *at = key->choices; *at; at++)
            printf(*at == '|' ? "\", \"" : "%c", *at);
        printf("\"]}, ");
    }
    if (key->keys) {
        printf("{\"type\": \"object\", ");
        print_keys(key->keys, indent + 2);
        printf("}, ");
    }
    if (depth) {
        printf("{\"type\": \"array\", \"minItems\": 1, \"items\": {");
        print_forms(key, depth - 1, indent);
        printf("}}, ");
    }
    printf("{\"$ref\": \"#/definitions/variable\"}]");
}

// The inside of the schema of a mapping.
static void print_keys(const Option *table, int indent) {
    printf("\"additionalProperties\": false, \"properties\": {");
    for (const Option *key = table; key->name; key++) {
        printf("%s\n%*s\"%s\": {\"description\": ", key == table ? "" : ",", indent, "", key->name);
        print_quoted(key->fallback ? phrase("%s (default: %s)", key->help, key->fallback).text : key->help);
        printf(", ");
        if (key->kind == OPTION_MAP)
            printf("\"allOf\": [%s]", kinds[OPTION_MAP]);
        else
            print_forms(key, key->list_depth, indent);
        printf("}");
    }
    printf("},\n%*s\"required\": [", indent, "");
    int count = 0;
    for (const Option *key = table; key->name; key++)
        if (key->required)
            printf("%s\"%s\"", count++ ? ", " : "", key->name);
    printf("], \"dependencies\": {");
    count = 0;
    for (const Option *key = table; key->name; key++)
        if (key->excludes)
            printf("%s\"%s\": {\"not\": {\"required\": [\"%s\"]}}", count++ ? ", " : "", key->name,
                   key->excludes);
    printf("}");
}

// Its `op` decides which keys a stage has.
static void print_stage(void) {
    printf("\"type\": \"object\", \"required\": [\"op\"], \"properties\": {\"op\": {\"anyOf\": [");
    for (const StageType *const *type = stage_types; *type; type++) {
        printf("\n    {\"const\": \"%s\", \"description\": ", (*type)->op);
        print_quoted((*type)->summary);
        printf("},");
    }
    printf("\n    {\"$ref\": \"#/definitions/variable\"}]}}, \"allOf\": [");
    for (const StageType *const *type = stage_types; *type; type++) {
        printf("%s\n    {\"if\": {\"required\": [\"op\"], \"properties\": {\"op\": {\"const\": \"%s\"}}}, "
               "\"then\": {",
               type == stage_types ? "" : ",", (*type)->op);
        print_keys((*type)->options, 6);
        printf("}}");
    }
    printf("]");
}

void print_schema(const Document *all) {
    (void)all;
    printf("{\"$schema\": \"http://json-schema.org/draft-07/schema#\",\n"
           "\"title\": \"A config of ppipe " PPIPE_VERSION "\",\n"
           "\"type\": \"object\", ");
    print_keys(top_options, 2);
    printf(",\n\"allOf\": [{\"properties\": {\n"
           "  \"inputs\": {\"propertyNames\": {\"$ref\": \"#/definitions/name\"},\n"
           "    \"additionalProperties\": {\"$ref\": \"#/definitions/input\"}},\n"
           "  \"stages\": {\"propertyNames\": {\"$ref\": \"#/definitions/name\"}, \"type\": \"object\",\n"
           "    \"minProperties\": 1, \"maxProperties\": %d, "
           "\"additionalProperties\": {\"$ref\": \"#/definitions/stage\"}},\n"
           "  \"run\": {",
           MAX_STAGES);
    print_keys(run_options, 4);
    printf("}}}],\n\"definitions\": {\n"
           "  \"name\": {\"pattern\": \"^(?!(and|or|not|None)$)[A-Za-z_][A-Za-z0-9_]*$\"},\n"
           "  \"variable\": {\"type\": \"string\", \"pattern\": \"[$][{]\"},\n"
           "  \"input\": {\"type\": \"object\", ");
    print_keys(input_options, 4);
    printf("},\n  \"stage\": {");
    print_stage();
    printf("}}}\n");
}
