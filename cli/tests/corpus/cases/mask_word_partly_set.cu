// Each row sets or clears its own bit of a fresh mask, and nothing looks at the last word's spare bits.
// launch: --grid 1 --block 64 --arg i32[45]=iota --arg u32[2]=uninit --arg i32[45] --arg i32=45
// expect: clean
extern "C" __global__ void k(const int* in, unsigned* valid, int* out, int rows) {
  int t = threadIdx.x;
  if (t < rows) {
    unsigned bit = 1u << (t % 32);
    if (in[t] % 3 != 0) {
      atomicOr(&valid[t / 32], bit);
    } else {
      atomicAnd(&valid[t / 32], ~bit);
    }
  }
  __syncthreads();
  if (t < rows) {
    int row = rows - 1 - t;
    out[t] = (valid[row / 32] >> (row % 32)) & 1 ? in[row] : -1;
  }
}
