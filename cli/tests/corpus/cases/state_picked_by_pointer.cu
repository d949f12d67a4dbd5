// Each warp reads only its own state, but nvcc loads both warps' states and discards one with a select.
// launch: --grid 1 --block 64 --arg i32[64]=iota --arg i32[64]
// expect: clean
struct State {
  int base;
};

extern "C" __global__ void k(const int* in, int* out) {
  __shared__ State first, second;
  int t = threadIdx.x;
  if (t == 5) first.base = 3 * in[t];
  if (t == 37) second.base = 3 * in[t];
  __syncwarp();
  const State* mine = t < 32 ? &first : &second;
  out[t] = mine->base + in[t];
}
