// Every function of CUDA's runtime and driver. Each hands its arguments to `warpsafe run`.

#include <stdint.h>

typedef uint64_t word;

word warpsafe_call(word number, const word* arguments);

// No function takes a float, so six registers and then the stack hold all arguments. What a
// function does not have is garbage that nothing looks at.
#define CALL(number, name)                                                                       \
  word name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j,      \
            word k, word l, word m, word n) {                                                    \
    return warpsafe_call(number, (const word[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n});      \
  }
#include "exports.h"

// What stands between `<<<` and `>>>`. The arguments of one launch may make another.
typedef struct { unsigned x, y, z; } dim3;
enum { DEEPEST = 16 };
static __thread struct { dim3 grid, block; word shared, stream; } configurations[DEEPEST];
static __thread unsigned depth;

int __cudaPushCallConfiguration(dim3 grid, dim3 block, word shared, word stream) {
  configurations[depth++ % DEEPEST] = (__typeof__(*configurations)){grid, block, shared, stream};
  return 0;
}

int __cudaPopCallConfiguration(dim3* grid, dim3* block, word* shared, word* stream) {
  __auto_type it = configurations[--depth % DEEPEST];
  *grid = it.grid, *block = it.block, *shared = it.shared, *stream = it.stream;
  return 0;
}
