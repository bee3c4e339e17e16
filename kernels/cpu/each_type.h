// C's stand-in for a template: includes the file named by TEMPLATE once per element type, with
//   T       the type             TAG     its ElemType
//   BITS    an unsigned integer of its size
//   LOWEST  its lowest value
// A kernel's file names itself, and keeps its typed part under `#ifdef T`.

#define T int8_t
#define TAG TYPE_I8
#define BITS uint8_t
#define LOWEST INT8_MIN
#include "kernels/cpu/one_type.h"

#define T int16_t
#define TAG TYPE_I16
#define BITS uint16_t
#define LOWEST INT16_MIN
#include "kernels/cpu/one_type.h"

#define T int32_t
#define TAG TYPE_I32
#define BITS uint32_t
#define LOWEST INT32_MIN
#include "kernels/cpu/one_type.h"

#define T int64_t
#define TAG TYPE_I64
#define BITS uint64_t
#define LOWEST INT64_MIN
#include "kernels/cpu/one_type.h"

#define T uint8_t
#define TAG TYPE_U8
#define BITS uint8_t
#define LOWEST 0
#include "kernels/cpu/one_type.h"

#define T uint16_t
#define TAG TYPE_U16
#define BITS uint16_t
#define LOWEST 0
#include "kernels/cpu/one_type.h"

#define T uint32_t
#define TAG TYPE_U32
#define BITS uint32_t
#define LOWEST 0
#include "kernels/cpu/one_type.h"

#define T uint64_t
#define TAG TYPE_U64
#define BITS uint64_t
#define LOWEST 0
#include "kernels/cpu/one_type.h"

#define T float
#define TAG TYPE_F32
#define BITS uint32_t
#define LOWEST (-INFINITY)
#include "kernels/cpu/one_type.h"

#define T double
#define TAG TYPE_F64
#define BITS uint64_t
#define LOWEST (-(double)INFINITY)
#include "kernels/cpu/one_type.h"

#undef TEMPLATE
