#include "pipeline/config/config.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/table.h"
#include "pipeline/config/edit.h"
#include "pipeline/config/input_keys.h"
#include "pipeline/config/yaml_tree.h"
#include "stages/stage.h"

const Option top_options[] = {
    {"inputs", OPTION_MAP, "the arrays to read, by name", .required = true},
    {"stages", OPTION_MAP, "what to compute, by name", .required = true},
    {"output", OPTION_TEXT, "the result file"},
    {"run", OPTION_MAP, "how to run"},
    {"version", OPTION_INTEGER, "of the config language"},
    {0},
};

const Option run_options[] = {
    {"device", OPTION_TEXT, "where the stages run; gpu:N picks one GPU", .choices = "auto|cpu|gpu",
     .fallback = "auto"},
    {"threads", OPTION_INTEGER, "without it, the CPUs that this process may use"},
    {"memory", OPTION_SIZE, "ceiling on buffers and results; without it, half of what is allowed"},
    {"batch", OPTION_SIZE, "bytes of input per batch, a hint; without it, tuned"},
    {"checkpoint", OPTION_DURATION, "time between checkpoints, or off", .fallback = "10m"},
    {"reader", OPTION_CHOICE, "h5dread makes libhdf5 do all reading", .choices = "auto|h5dread",
     .fallback = "auto"},
    {"decode", OPTION_CHOICE, "where a run on a GPU decompresses chunks",
     .choices = "auto|cpu|gpu|gpu-unchecked", .fallback = "auto"},
    {"simd", OPTION_CHOICE, "the CPU kernels' instruction set", .choices = "auto|baseline|avx2|avx512",
     .fallback = "auto"},
    {0},
};

typedef struct {
    Arena *arena;
    Config *config;
    Table names; // so far
} Checker;

static Status check_name(const Checker *checker, const Value *name) {
    if (!is_valid_name(name->text))
        return FAIL_AT(STATUS_CONFIG, name->at,
                       "\"%.200s\" cannot be a name: use letters, digits and _, do not start with a digit, "
                       "and avoid and, or, not and None",
                       name->text);
    if (table_get(&checker->names, name->text, strlen(name->text)))
        return FAIL_AT(STATUS_CONFIG, name->at, "\"%s\" is already the name of an input", name->text);
    return STATUS_OK;
}

static Status check_undefined_name(const Checker *checker, const Syntax *syntax) {
    Suggestion nearest = {.word = syntax->word};
    EACH (input, checker->config->inputs->entries)
        suggestion_offer(&nearest, input->key->text);
    EACH (stage, checker->config->stages->entries) {
        if (strcmp(stage->key->text, syntax->word) == 0)
            return FAIL_IN(STATUS_CONFIG, syntax->site,
                           "a stage may use only the stages above it, and \"%s\" is not one of those",
                           syntax->word);
        if (table_get(&checker->names, stage->key->text, strlen(stage->key->text)))
            suggestion_offer(&nearest, stage->key->text);
    }
    if (strcmp(syntax->word, "pi") == 0)
        return STATUS_OK;
    return FAIL_IN(STATUS_CONFIG, syntax->site, "unknown name \"%.200s\"%s", syntax->word,
                   keyword_equal(syntax->word, "inf") ? "; write .inf for infinity"
                                                      : suggestion_hint(&nearest).text);
}

// "runs.position.x" may also be a coordinate of the member "runs.position".
static void record_use(const Checker *checker, const Syntax *syntax) {
    const char *whole =
        syntax->member ? arena_format(checker->arena, "%s.%s", syntax->word, syntax->member) : syntax->word;
    for (size_t end = strlen(syntax->word) + !!syntax->member; end <= strlen(whole); end++)
        if (whole[end] == '.' || !whole[end])
            table_put(checker->arena, &checker->config->uses, whole, end, checker->config);
}

bool config_uses(const Config *config, const char *name, const char *member) {
    Text whole = {0};
    text_format(&whole, "%s%s%s", name, member ? "." : "", member ? member : "");
    bool is_used = table_get(&config->uses, whole.data, whole.length) != NULL;
    text_free(&whole);
    return is_used;
}

static Status check_syntax(const Checker *checker, Syntax *syntax) {
    if (syntax->is_checked)
        return STATUS_OK;
    syntax->is_checked = true;
    if (syntax->kind == SYNTAX_NAME && !table_get(&checker->names, syntax->word, strlen(syntax->word)))
        return check_undefined_name(checker, syntax);
    if (syntax->kind == SYNTAX_NAME)
        record_use(checker, syntax);
    if (syntax->kind == SYNTAX_CALL && syntax->n_operands == 1 && stage_type_named(syntax->word))
        return FAIL_IN(STATUS_CONFIG, syntax->site,
                       "%s is a stage, not a function: add a stage with `op: %s`, and use its name",
                       syntax->word, syntax->word);
    if (syntax->kind == SYNTAX_CALL)
        TRY(function_check(syntax->word, syntax->n_operands, syntax->site));
    for (int k = 0; k < syntax->n_operands && !call_takes_axis(syntax, k); k++)
        TRY(check_syntax(checker, syntax->operands[k]));
    return STATUS_OK;
}

static Status check_expressions(const Checker *checker, const char *owner, const Option *option,
                                const Value *value) {
    if (!value || option->kind != OPTION_EXPRESSION)
        return STATUS_OK;
    for (const Option *key = option->keys; value->kind == VALUE_MAP && key->name; key++)
        TRY(check_expressions(checker, owner, key, value_get(value, key->name)));
    for (int k = 0; value->kind == VALUE_LIST && k < value_count(value); k++)
        TRY(check_expressions(checker, owner, option, value_item(value, k)));
    if (value->kind != VALUE_TEXT)
        return STATUS_OK;
    Arena arena = {0};
    Syntax *syntax;
    Status status = syntax_parse(&arena, owner, value, &syntax);
    if (status == STATUS_OK)
        status = check_syntax(checker, syntax);
    arena_free(&arena);
    return status;
}

// What other tools call an op.
static const char *const OTHER_NAMES[][2] = {{"percentile", "quantile"},
                                             {"bottom", "top"},
                                             {"cumsum", "prefix-sum"},
                                             {"pareto", "skyline"},
                                             {"average", "mean"}};

static Status find_stage_type(const Value *stage, const char *owner, const StageType **type) {
    const Value *op = value_get(stage, "op");
    Suggestion nearest = {.word = op ? op->text : ""};
    Phrase all = phrase("%s", "");
    for (const StageType *const *known = stage_types; *known; known++) {
        suggestion_offer(&nearest, (*known)->op);
        all = phrase("%s%s%s", all.text, *all.text ? ", " : "; the ops are ", (*known)->op);
    }
    if (!op) {
        EACH (entry, stage->entries) {
            if (!entry->key)
                continue;
            Suggestion key = {.word = entry->key->text};
            suggestion_offer(&key, "op");
            if (key.best || strncmp(key.word, "op:", 3) == 0)
                return FAIL_AT(STATUS_CONFIG, entry->key->at,
                               "%sunknown key \"%.200s\"; did you mean \"op\"%s?", owner, key.word,
                               key.best ? "" : ", with a space after the colon");
        }
        return FAIL_AT(STATUS_CONFIG, stage->at, "%sthe key \"op\" is missing%s", owner, all.text);
    }
    *type = stage_type_named(op->text);
    for (int k = 0; k < COUNT_OF(OTHER_NAMES); k++)
        if (keyword_equal(op->text, OTHER_NAMES[k][0]))
            nearest.best = OTHER_NAMES[k][1];
    return *type ? STATUS_OK
                 : FAIL_AT(STATUS_CONFIG, op->at, "%sunknown op \"%.200s\"%s", owner, op->text,
                           nearest.best && *op->text ? suggestion_hint(&nearest).text : all.text);
}

static Status check_stage(const Checker *checker, Entry *stage) {
    const char *owner = arena_format(checker->arena, "stage \"%s\": ", stage->key->text);
    const StageType *type;
    Value *checked;
    TRY(find_stage_type(stage->value, owner, &type));
    TRY(options_check(checker->arena, stage->value, type->options, owner, &checked));
    ((Value *)value_get(checked, "op"))->text = type->op;
    stage->value = checked;
    const Value *inputs = value_get(checked, "input");
    if (value_count(inputs) > type->most_inputs)
        return FAIL_AT(STATUS_CONFIG, inputs->at,
                       "%s\"input\" has %d entries, and the limit for a %s is %d columns", owner,
                       value_count(inputs), type->op, type->most_inputs);
    if (option_has(checked, "save", "none") && value_count(value_get(checked, "save")) > 1)
        return FAIL_AT(STATUS_CONFIG, value_get(checked, "save")->at,
                       "%s\"save\" cannot be none and something else as well", owner);
    for (const Option *option = type->options; option->name; option++)
        TRY(check_expressions(checker, owner, option, value_get(checked, option->name)));
    return STATUS_OK;
}

static Status check_input(const Checker *checker, Entry *input) {
    return input_keys_check(checker->arena, input);
}

static Status check_named(Checker *checker, const Value *given, Status (*check)(const Checker *, Entry *),
                          Value **checked) {
    TRY(value_unique(checker->arena, given, false, checked));
    EACH (entry, (*checked)->entries) {
        TRY(check_name(checker, entry->key));
        TRY(check(checker, entry));
        table_put(checker->arena, &checker->names, entry->key->text, strlen(entry->key->text), entry);
    }
    return STATUS_OK;
}

static Status parse_device(const Value *value, RunOptions *run) {
    static const char *const words[] = {[DEVICE_AUTO] = "auto", [DEVICE_CPU] = "cpu", [DEVICE_GPU] = "gpu"};
    Suggestion nearest = {.word = value->text};
    run->gpu_ordinal = -1;
    for (int k = 0; k < COUNT_OF(words); k++) {
        run->device = (DeviceChoice)k;
        if (keyword_equal(value->text, words[k]))
            return STATUS_OK;
        suggestion_offer(&nearest, words[k]);
    }
    Scalar ordinal;
    if (strncasecmp(value->text, "gpu:", 4) != 0 || !scalar_parse(value->text + 4, &ordinal) ||
        ordinal.kind != SCALAR_INT || ordinal.u > INT32_MAX)
        return FAIL_AT(STATUS_CONFIG, value->at,
                       "run: \"device\" must be auto, cpu, gpu or gpu:N, not \"%.200s\"%s", value->text,
                       suggestion_hint(&nearest).text);
    run->gpu_ordinal = (int)ordinal.i;
    return STATUS_OK;
}

static Status check_run(Arena *arena, const Value *given, Config *config) {
    TRY(options_check(arena, given, run_options, "run: ", &config->run_map));
    const Value *map = config->run_map, *threads = value_get(map, "threads"),
                *memory = value_get(map, "memory"), *batch = value_get(map, "batch");
    if (threads && (threads->number.i < 1 || threads->number.i > 4096))
        return FAIL_AT(STATUS_CONFIG, threads->at, "run: \"threads\" must be from 1 to 4096, not %s",
                       threads->text);
    if (batch && batch->number.i < 4 * KIB)
        return FAIL_AT(STATUS_CONFIG, batch->at, "run: \"batch\" must be 4K or more, not %s", batch->text);
    config->run = (RunOptions){
        .threads = threads ? (int)threads->number.i : 0,
        .memory_bytes = memory ? memory->number.i : 0,
        .batch_bytes = batch ? batch->number.i : 0,
        .checkpoint_seconds = value_get(map, "checkpoint")->number.f,
        .decode = (DecodeChoice)value_get(map, "decode")->number.i,
        .simd = (SimdLevel)value_get(map, "simd")->number.i,
        .library_reader = option_has(map, "reader", "h5dread"),
    };
    return parse_device(value_get(map, "device"), &config->run);
}

// First, since a later version may have keys that this one would call unknown.
static Status check_version(const Value *root) {
    const Value *version = value_get(root, "version");
    Scalar number;
    if (version && scalar_parse(version->text, &number) &&
        scalar_compare(number, scalar_int(1)) != ORDER_EQUAL)
        return FAIL_AT(STATUS_CONFIG, version->at, "this ppipe reads config version 1, not %s",
                       version->text);
    return STATUS_OK;
}

Status config_parse(Arena *arena, const char *origin, const char *text, const Override *overrides,
                    int n_overrides, Config *config) {
    const Value *root;
    Value *top;
    *config = (Config){.folder = ".", .text = text};
    TRY(yaml_load(arena, origin, text, false, &root));
    for (int k = 0; k < n_overrides; k++)
        TRY(edit_override(arena, &overrides[k], &root));
    TRY(edit_expand_variables(arena, &root));
    TRY(check_version(root));
    TRY(options_check(arena, root, top_options, "", &top));

    const Value *stages = value_get(top, "stages"), *run = value_get(top, "run");
    if (stages->entries.count == 0 || stages->entries.count > MAX_STAGES)
        return FAIL_AT(STATUS_CONFIG, stages->at, "a config has from 1 to 1,024 stages, and this has %d",
                       stages->entries.count);
    Checker checker = {.arena = arena, .config = config};
    TRY(check_named(&checker, value_get(top, "inputs"), check_input, &config->inputs));
    TRY(check_named(&checker, stages, check_stage, &config->stages));
    config->output = value_get(top, "output");
    return check_run(arena, run ? run : value_new(arena, VALUE_MAP, root->at, NULL), config);
}

const char *config_path_start(const Config *config, const Value *path, const char **rest) {
    const char *home = getenv("HOME");
    bool at_home = home && *home && strncmp(path->text, "~/", 2) == 0;
    *rest = at_home ? path->text + 1 + strspn(path->text + 1, "/") : path->text;
    return at_home ? home : path->at.line ? config->folder : ".";
}

const char *config_output_path(Arena *arena, const Config *config) {
    const char *rest, *folder = config->output ? config_path_start(config, config->output, &rest) : NULL;
    return folder ? path_join(arena, folder, rest) : NULL;
}

const char *config_resolved_text(Arena *arena, const Config *config, const ResolvedInput *found) {
    Location at = config->inputs->at;
    Value *root = value_new(arena, VALUE_MAP, at, NULL), *inputs = value_new(arena, VALUE_MAP, at, NULL);
    EACH (input, config->inputs->entries) {
        Value *resolved = value_new(arena, VALUE_MAP, at, NULL);
        const ResolvedInput *own = &found[inputs->entries.count];
        EACH (entry, input->value->entries)
            value_add(arena, resolved, entry->key->text,
                      strcmp(entry->key->text, "file") == 0                       ? own->files
                      : strcmp(entry->key->text, "dataset") == 0 && own->datasets ? own->datasets
                                                                                  : entry->value);
        value_add(arena, inputs, input->key->text, resolved);
    }
    value_add(arena, root, "version", value_new(arena, VALUE_TEXT, at, "1"));
    value_add(arena, root, "inputs", inputs);
    value_add(arena, root, "stages", config->stages);
    if (config->output)
        value_add(arena, root, "output",
                  value_new(arena, VALUE_TEXT, at, path_absolute(arena, config_output_path(arena, config))));
    value_add(arena, root, "run", config->run_map);
    return yaml_dump(arena, root);
}
