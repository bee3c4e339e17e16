// Runs the instructions on one block after another. A value that is the same all through a block, such as a
// frame's own factor, is held as a constant, and so computed once.
#include <stdalign.h>

#include "kernels/cpu/cpu.h"

enum { FORMULA_BLOCK = 1024, LEAST_ROW = 128 };

// A block is `length` positions of axis `split`, with all of the later axes.
typedef struct {
    const FormulaArgs *args;
    int split;
    int64_t index[FORMULA_RANK], length;
    int64_t first, count; // of its elements
    Operand values[MAX_TEMPORARIES];
    alignas(64) char buffers[MAX_TEMPORARIES][2][FORMULA_BLOCK * 8];
} Block;

static Operand operand_of(const Block *block, const Argument *argument) {
    return argument->temporary == NO_TEMPORARY ? (Operand){argument->type, NULL, argument->constant}
                                               : block->values[argument->temporary];
}

static void map_offsets(const Block *block, const Instruction *instruction, IndexMap *map) {
    map->rank = 0;
    map->base = 0;
    for (int a = 0; a <= block->split; a++)
        map->base += block->index[a] * instruction->stride[a];
    for (int a = block->split; a < block->args->rank; a++)
        index_map_append(map, a == block->split ? block->length : block->args->extent[a],
                         instruction->stride[a]);
}

static Operand load(const Block *block, const Instruction *instruction, int64_t row, void *out) {
    ElemType type = instruction->type;
    GatherArgs gather;
    map_offsets(block, instruction, &gather.map);
    gather.map.base += row * instruction->row_stride;
    if (gather.map.rank == 0 || (gather.map.rank == 1 && gather.map.stride[0] == 0))
        return (Operand){type, NULL, scalar_load(type, instruction->from, gather.map.base)};
    if (gather.map.rank == 1 && gather.map.stride[0] == 1)
        return (Operand){type, (const char *)instruction->from + gather.map.base * type_size(type)};
    gather.count = block->count;
    gather.element_bytes = type_size(type);
    gather.from = instruction->from;
    gather.out = out;
    gather.scatters = false;
    CPU(gather)(&gather);
    return (Operand){type, out};
}

ALWAYS_INLINE void take_items(const char *restrict from, const int64_t *offsets, int64_t count, size_t size,
                              char *restrict out) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + (size_t)i * size, from + (size_t)offsets[i] * size, size);
}

static Operand take(const Block *block, const Instruction *instruction, void *out) {
    Operand at = operand_of(block, &instruction->in[0]),
            counts = operand_of(block, &instruction->in[CHECKED]);
    Check check = instruction_check(block->args, instruction);
    if (!at.data && !counts.data)
        return load(block, instruction, row_to_take(instruction, check, at.constant.i, counts.constant.u),
                    out);
    int64_t offsets[FORMULA_BLOCK], count = block->count, row_stride = instruction->row_stride;
    CPU(widen)(&at, count, offsets);
    uint64_t highest = 0;
    for (int64_t i = 0; i < count; i++)
        highest = (uint64_t)offsets[i] > highest ? (uint64_t)offsets[i] : highest;
    for (int64_t i = 0; highest >= (uint64_t)instruction->rows && i < count; i++)
        offsets[i] = row_to_take(instruction, check, offsets[i], operand_at(&counts, i).u);
    IndexMap map;
    map_offsets(block, instruction, &map);
    for (int64_t i = 0, step = map.rank ? map.stride[0] : 0; map.rank <= 1 && i < count; i++)
        offsets[i] = offsets[i] * row_stride + map.base + i * step;
    for (int64_t i = 0; map.rank > 1 && i < count; i++)
        offsets[i] = offsets[i] * row_stride + index_at(&map, i);
    switch (type_size(instruction->type)) {
    case 1: take_items(instruction->from, offsets, count, 1, out); break;
    case 2: take_items(instruction->from, offsets, count, 2, out); break;
    case 4: take_items(instruction->from, offsets, count, 4, out); break;
    default: take_items(instruction->from, offsets, count, 8, out);
    }
    return (Operand){instruction->type, out};
}

static Operand count_up(const Block *block, const Instruction *instruction, int64_t *out) {
    IndexMap map;
    map_offsets(block, instruction, &map);
    map.base += instruction->rows;
    if (map.rank == 0 || (map.rank == 1 && map.stride[0] == 0))
        return (Operand){TYPE_I64, NULL, scalar_int(map.base)};
    for (int64_t i = 0, count = block->count; map.rank == 1 && i < count; i++)
        out[i] = map.base + i * map.stride[0];
    for (int64_t i = 0; map.rank > 1 && i < block->count; i++)
        out[i] = index_at(&map, i);
    return (Operand){TYPE_I64, out};
}

static Operand map(const Block *block, const Instruction *instruction, void *out) {
    Operand counts = operand_of(block, &instruction->in[CHECKED]);
    MapArgs args = {instruction->op,
                    block->count,
                    {operand_of(block, &instruction->in[0]), operand_of(block, &instruction->in[1]),
                     operand_of(block, &instruction->in[2])},
                    instruction->type,
                    out,
                    counts.data,
                    counts.data || counts.constant.u ? instruction_check(block->args, instruction)
                                                     : (Check){0}};
    Operand *in = args.in;
    if (!in[0].data && !in[1].data && !in[2].data && !counts.data) {
        args.count = 1;
        CPU(map)(&args);
        return (Operand){args.type, NULL, scalar_load(args.type, out, 0)};
    }
    CPU(map)(&args);
    return (Operand){args.type, out};
}

// A temporary must not point into another's buffer, which may be reused sooner; so only loads point
// elsewhere.
static void run_instruction(Block *block, const Instruction *instruction) {
    Operand *value = &block->values[instruction->temporary];
    char(*buffers)[FORMULA_BLOCK * 8] = block->buffers[instruction->temporary];
    char *store =
        instruction->store ? (char *)instruction->store + block->first * type_size(instruction->type) : NULL;
    void *out = store ? store : buffers[value->data == buffers[0]];
    *value = instruction->kind == INSTRUCTION_LOAD    ? load(block, instruction, 0, out)
             : instruction->kind == INSTRUCTION_INDEX ? count_up(block, instruction, out)
             : instruction->kind == INSTRUCTION_TAKE  ? take(block, instruction, out)
                                                      : map(block, instruction, out);
    if (store && value->data != store)
        CPU(map)(&(MapArgs){MAP_COPY, block->count, {*value}, value->type, store});
}

void CPU(formula)(const FormulaArgs *args) {
    Chain chain;
    if (chain_of_formula(args, &chain) && chain.suits_cpu) {
        CPU(chain_write)(&chain);
        return;
    }
    Block block;
    int64_t inner = 1;
    block.args = args;
    block.split = args->rank - 1;
    while (block.split > 0 && inner * args->extent[block.split] < LEAST_ROW)
        inner *= args->extent[block.split--];
    memset(block.index, 0, sizeof block.index);
    memset(block.values, 0, sizeof block.values);
    block.first = 0;
    int64_t *along = &block.index[block.split], extent = args->extent[block.split],
            most = FORMULA_BLOCK / inner;
    do {
        for (*along = 0; *along < extent; *along += block.length, block.first += block.count) {
            block.length = min64(most, extent - *along);
            block.count = block.length * inner;
            for (int k = 0; k < args->n_instructions; k++)
                run_instruction(&block, &args->instructions[k]);
        }
    } while (index_advance(block.index, args->extent, block.split));
}
