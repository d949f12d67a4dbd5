// Only half of a warp comes to a product.
// launch: --grid 1 --block 32 --arg f16[256]=iota --arg f32[256]
// expect: warp-mask
#include <mma.h>

using namespace nvcuda::wmma;

__global__ void k(const half* in, float* out) {
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, in, 16), load_matrix_sync(b, in, 16), fill_fragment(c, 0);
  if (threadIdx.x >= FIX(16, 32)) return;
  mma_sync(c, a, b, c);  // site
  store_matrix_sync(out, c, 16, mem_row_major);
}
