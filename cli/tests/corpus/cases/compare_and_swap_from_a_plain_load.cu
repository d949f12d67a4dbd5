// A loop of compare-and-swap corrects whatever its first load gave.
// launch: --grid 2 --block 32 --arg u8[8]
// expect: clean
__device__ void ab(unsigned char* a, unsigned char v) {
  unsigned* p = (unsigned*)((size_t)a & ~3ull);
  int sh = ((size_t)a & 3) * 8;
  unsigned old = *p, as;
  do {
    as = old;
    old = atomicCAS(p, as, (as & ~(255u << sh)) | (((as >> sh) + v & 255) << sh));
  } while (as != old);
}

extern "C" __global__ void k(unsigned char* a) { ab(a + threadIdx.x % 8, 1); }
