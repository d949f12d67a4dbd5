// The second turn does not set its own variable, and finds the first one's.
// launch: --grid 1 --block 1 --arg f32[4]=iota --arg i32=3
// expect: uninit-read
extern "C" __global__ void k(float* x, int turns) {
  float sum = 0;
  FIX(, float term;)
  for (int turn = 0; turn < turns; turn++) {
    FIX(float term;, )
    if (turn != 1) term = x[turn];
    float twice = term;
    sum += twice += term;
  }
  x[3] = sum;  // site
}
