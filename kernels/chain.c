#include "kernels/chain.h"

// What a temporary holds: one of these, or the number of the load that filled it.
enum { HOLDS_VALUE = -1, HOLDS_OTHER = -2 };

enum { LEAST_CPU_COLUMNS = 256 };

// In a single row, frames and maps look alike, and the first that is loaded counts as the frames.
static bool is_frames(const FormulaArgs *formula, const Instruction *load) {
    return load->stride[0] != 0 && load->stride[formula->rank - 1] == 1;
}

static bool add_link(const FormulaArgs *formula, const Instruction *map, const int *holds, Chain *chain) {
    bool is_first = map->in[0].temporary == NO_TEMPORARY || holds[map->in[0].temporary] != HOLDS_VALUE;
    const Argument *value = &map->in[is_first], *other = &map->in[!is_first];
    if (chain->n_links == MAX_LINKS || value->temporary == NO_TEMPORARY ||
        holds[value->temporary] != HOLDS_VALUE)
        return false;
    Link *link = &chain->links[chain->n_links++];
    *link = (Link){map->op, is_first, {other->type, NULL, other->constant}};
    if (other->temporary == NO_TEMPORARY)
        return true;
    const Instruction *load =
        holds[other->temporary] >= 0 ? &formula->instructions[holds[other->temporary]] : NULL;
    link->operand.data = load ? load->from : NULL;
    return load && (formula->rank == 1 || load->stride[0] == 0) && load->stride[formula->rank - 1] == 1;
}

static bool suits_cpu(const Chain *chain) {
    bool suits = chain->columns >= LEAST_CPU_COLUMNS &&
                 (type_is_float(chain->type) || chain->type == TYPE_U16 || chain->type == TYPE_I32);
    for (const Link *link = chain->links; link < chain->links + chain->n_links; link++)
        suits &= !link->operand.data || type_is_float(link->operand.type);
    return suits;
}

bool chain_of_formula(const FormulaArgs *formula, Chain *chain) {
    int holds[MAX_TEMPORARIES] = {0};
    bool fits = formula->rank <= 2;
    *chain = (Chain){0};
    for (int k = 0; fits && k < formula->n_instructions; k++) {
        const Instruction *instruction = &formula->instructions[k];
        MapOp op = instruction->op;
        bool is_last = k == formula->n_instructions - 1,
             is_basic = op == MAP_ADD || op == MAP_SUBTRACT || op == MAP_MULTIPLY || op == MAP_DIVIDE;
        int held = HOLDS_VALUE;
        fits = (instruction->kind == INSTRUCTION_LOAD || instruction->kind == INSTRUCTION_MAP) &&
               (instruction->store != NULL) == is_last;
        if (instruction->kind == INSTRUCTION_LOAD && (chain->from || !is_frames(formula, instruction))) {
            held = k;
        } else if (instruction->kind == INSTRUCTION_LOAD) {
            chain->type = instruction->type, chain->from = instruction->from;
            chain->row_stride = instruction->stride[0];
        } else if (op == MAP_WITHIN && is_last) {
            fits &= chain->n_links && holds[instruction->in[0].temporary] == HOLDS_VALUE;
            chain->tests = true;
            chain->low = instruction->in[1].constant.f, chain->high = instruction->in[2].constant.f;
        } else {
            fits = fits && is_basic && instruction->type == TYPE_F64 &&
                   add_link(formula, instruction, holds, chain);
        }
        for (int t = 0; held == HOLDS_VALUE && t < MAX_TEMPORARIES; t++)
            holds[t] = holds[t] == HOLDS_VALUE ? HOLDS_OTHER : holds[t];
        holds[instruction->temporary] = held;
        chain->out = instruction->store;
    }
    chain->rows = !fits ? 0 : formula->rank == 2 ? formula->extent[0] : 1;
    chain->columns = fits ? formula->extent[formula->rank - 1] : 0;
    chain->suits_cpu = suits_cpu(chain);
    return fits;
}
